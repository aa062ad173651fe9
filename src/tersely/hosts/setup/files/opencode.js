const CUT_LINES = 2000
const CUT_BYTES = 51_200
// How version 2 tells the model that a background command has ended.
const FINISHED =
  /^(?<head><shell id="(?<id>\w+)" state="\w+" command="(?<command>[^]*?)">\n)(?<output>[^]*)\n<\/shell>$/

// The sessions of one project. A subagent has a session of its own.
class Conversations extends Map {
  constructor(cwd) {
    super()
    this.cwd = cwd
  }

  // The conversation of a session, which is made on first use.
  of(session) {
    if (!this.has(session)) this.set(session, new Conversation({ session, cwd: this.cwd }))
    return this.get(session)
  }

  // End all the conversations.
  end() {
    const ended = [...this.values()]
    this.clear()
    return Conversation.end(ended)
  }
}

// A model call's usage, in the plugins' words.
function usageOf(model, { input, output, reasoning, cache }) {
  return { model, tokens: { fresh: input, read: cache.read, written: cache.write, output: output + reasoning } }
}

// What the host will leave of a result that it has not cut yet, if that is less than all.
function shownOf(text, metadata) {
  const hasHadItsCut = metadata?.truncated !== undefined
  if (text === undefined || hasHadItsCut) return
  const firstLines = text.split("\n", CUT_LINES).join("\n")
  const shown = Buffer.from(firstLines).subarray(0, CUT_BYTES).toString()
  return shown.length < text.length ? shown : undefined
}

// The hooks for OpenCode 1.
async function version1({ directory }) {
  const conversations = new Conversations(directory)
  return {
    dispose: safely(() => conversations.end()),
    event: safely(({ event }) => noteUsage1(conversations, event)),
    "chat.message": safely(({ sessionID }, { parts }) => sendPrompt1(conversations.of(sessionID), parts)),
    "tool.execute.after": safely((call, result) => compress1(conversations.of(call.sessionID), call, result)),
    "experimental.chat.messages.transform": safely((_, { messages }) =>
      beforeCall1(conversations.of(messages[0].info.sessionID), messages),
    ),
  }
}

// Keep the usage of a finished model call, to be sent with the next event.
function noteUsage1(conversations, { type, properties }) {
  if (type !== "message.part.updated" || properties.part.type !== "step-finish") return
  const conversation = conversations.get(properties.part.sessionID)
  conversation?.usage.push(usageOf(conversation.model, properties.part.tokens))
}

// Tell tersely what the user has asked.
function sendPrompt1(conversation, parts) {
  const text = parts.map((part) => part.text ?? "").join("\n")
  return conversation.ask({ event: "prompt", text })
}

// Put the compressed text into a tool's result, where the host will read it.
async function compress1(conversation, { callID, tool, args }, result) {
  const original = textOf(result.output ?? result.content) // an MCP tool has the second
  const text = await conversation.see({
    id: callID,
    tool,
    input: args,
    text: original,
    is_error: result.isError,
    exit_code: result.metadata?.exit,
    saved_at: tool === "bash" ? result.metadata?.outputPath : undefined,
    shown: shownOf(original, result.metadata),
  })
  if (!text) return
  if (result.output === undefined) result.content = [block.text(text)]
  else result.output = text
}

// Age the messages of the next request. The host reads the same array afterwards, so it is changed in place.
async function beforeCall1(conversation, messages) {
  conversation.model = messages.findLast(({ info }) => info.model).info.model.modelID
  const messageIds = messages.map(({ info }) => info.id)
  const results = messages.flatMap(({ parts }) => parts.filter(isKeptResult))
  await conversation.follow([...messageIds, ...results.map((part) => part.callID)])
  const edits = await conversation.age(() => history1(messages, conversation.model))
  if (!edits.digests.size) return
  const aged = messages.flatMap((message) => edited1(message, edits))
  messages.splice(0, messages.length, ...aged)
}

// Whether a part is a finished tool call whose result the host has not cleared.
function isKeptResult(part) {
  return part.type === "tool" && part.state.status === "completed" && !part.state.time.compacted
}

// The conversation as Anthropic messages, with the time since the model was last called.
function history1(messages, model) {
  const lastAnswer = messages.findLast(({ info }) => info.role === "assistant")
  return { messages: messages.flatMap(asAnthropic1), model, idle: secondsSince(lastAnswer?.info.time.created) }
}

// One message as two Anthropic messages: what was said and called, and then the results.
function asAnthropic1({ info, parts }) {
  const calls = parts.filter((part) => part.type === "tool")
  return [
    { role: info.role, content: parts.flatMap(asBlock1) },
    { role: "user", content: calls.map(asResult1) },
  ]
}

// One part as an Anthropic block, or [] for a part that the model doesn't read.
function asBlock1(part) {
  if (part.type === "text") return block.text(part.text)
  if (part.type === "tool") return block.call(part.callID, part.tool, part.state.input)
  if (part.type === "reasoning") return block.thinking(part.text, part.metadata?.anthropic?.signature)
  return []
}

// A call's result as an Anthropic block. One that we can't rewrite goes as media, which is never aged.
function asResult1(part) {
  const rewritable = isKeptResult(part) && !part.state.attachments?.length
  const content = rewritable ? part.state.output : [block.other()]
  return block.result(part.callID, content, part.state.status === "error")
}

// A message with digests in place of its aged results, and without its dropped thinking.
function edited1({ info, parts }, { digests, folded, droppedThinking }) {
  const foldedCalls = parts.filter((part) => folded.has(part.callID))
  if (foldedCalls.length) {
    const notes = foldedCalls.map((part) => block.text(digests.get(part.callID)))
    return withNotesForCalls1({ info, parts }, notes)
  }
  const aged = (part) => {
    if (!isKeptResult(part) || !digests.has(part.callID)) return part
    return { ...part, state: { ...part.state, output: digests.get(part.callID) } }
  }
  const kept = parts.filter((part) => !droppedThinking.has(part.metadata?.anthropic?.signature))
  return { info, parts: kept.map(aged) }
}

// What stands for a reply whose calls are folded: its text, if any, and then a message with the notes.
function withNotesForCalls1({ info, parts }, notes) {
  const noteInfo = { role: "user", id: `${info.id}-notes`, sessionID: info.sessionID, time: info.time }
  const noteMessage = { info: noteInfo, parts: notes }
  const said = parts.filter((part) => part.type === "text")
  return said.length ? [{ info, parts: said }, noteMessage] : [noteMessage]
}

// Register the hooks for OpenCode 2. Returns what the host calls at its end.
async function version2(host) {
  if (!host.tool?.hook || !host.session?.hook) return // version 1 calls this too
  const conversations = new Conversations(host.location.directory)
  // The tool that the model called, by the call's id. A script's own calls share its id, and only it reads them.
  const called = new Map()

  const onPrompt = ({ sessionID, prompt }) => conversations.of(sessionID).ask({ event: "prompt", text: prompt.text })
  const beforeTool = ({ id, tool }) => {
    if (!called.has(id)) called.set(id, tool)
  }
  const afterTool = async (event) => {
    if (called.get(event.id) !== event.tool) return
    called.delete(event.id)
    if (event.status === "completed") await compress2(conversations.of(event.sessionID), event)
  }
  const beforeCall = (event) => beforeCall2(conversations.of(event.sessionID), event, host)

  await host.session.hook("prompt", safely(onPrompt))
  await host.tool.hook("execute.before", safely(beforeTool))
  await host.tool.hook("execute.after", safely(afterTool))
  await host.session.hook("context", safely(beforeCall))
  await host.session.hook("compaction", safely(beforeCall)) // whole results would miss the cache, and might not fit
  safely(noteUsage2)(conversations, host) // goes on for as long as the host does
  return safely(() => conversations.end())
}

// Keep the usage of each finished model call, to be sent with the next event.
async function noteUsage2(conversations, host) {
  for await (const { type, data } of host.event.subscribe()) {
    const conversation = conversations.get(data?.sessionID)
    if (type === "session.step.ended") conversation?.usage.push(usageOf(conversation.model, data.tokens))
  }
}

// Put the compressed text into the event of a finished tool, where the host will read it.
async function compress2(conversation, event) {
  const { content, metadata } = event.result
  const original = textOf(content)
  const isCutCommand = event.tool === "shell" && metadata?.truncated
  const text = await conversation.see({
    id: event.id,
    tool: event.tool,
    input: event.input,
    text: original,
    exit_code: metadata?.exit,
    saved_at: isCutCommand ? savedAt(event.result.output.output) : undefined,
    shown: shownOf(original, metadata),
  })
  if (text) event.result = { ...event.result, content: [block.text(text)] }
}

// Give the event of the next request its messages, with background output compressed and old results aged.
async function beforeCall2(conversation, event, host) {
  conversation.model = event.model.id
  await conversation.follow(event.messages.flatMap((message) => message.id ?? []))
  const messages = await withBackgroundOutput(event.messages, conversation, host.storage)
  const edits = await conversation.age(() => history2(messages, conversation, host))
  conversation.lastCall = Date.now()
  event.messages = messages.flatMap((message) => edited2(message, edits))
}

// The file that holds the whole of an output, from the line with which the host ends one that it has cut.
function savedAt(output) {
  return /; full output saved to (.+)\]$/.exec(output)?.[1]
}

// The messages, with the output of each finished background command compressed.
// It comes as a message, which no hook can change for good. So we store what we first sent, and send that again.
async function withBackgroundOutput(messages, conversation, storage) {
  const lastAnswer = messages.findLastIndex((message) => message.role === "assistant")
  const changed = [...messages]
  for (const [index, message] of messages.entries()) {
    const found = message.role === "user" && FINISHED.exec(textOf(message.content))?.groups
    if (!found) continue
    let text = await storage.get(found.id)
    const isNew = index > lastAnswer
    if (!text && isNew) {
      const call = { id: found.id, tool: "shell", input: { command: found.command } }
      text = await conversation.see({ ...call, text: found.output })
      if (text) await storage.set(found.id, text)
    }
    if (text) changed[index] = { ...message, content: [block.text(`${found.head}${text}\n</shell>`)] }
  }
  return changed
}

// The conversation as Anthropic messages, with the time since the model was last called.
async function history2(messages, conversation, host) {
  const converted = messages.map(({ role, content }) => ({
    role: role === "assistant" ? role : "user",
    content: content.flatMap(asBlock2),
  }))
  conversation.lastCall ??= await lastAnswered(host, conversation.agent.session)
  return { messages: converted, model: conversation.model, idle: secondsSince(conversation.lastCall) }
}

// One part of a message as an Anthropic block. A result that is more than text goes as media, which is never aged.
function asBlock2(part) {
  if (part.type === "text") return block.text(part.text)
  if (part.type === "tool-call") return block.call(part.id, part.name, part.input)
  if (part.type === "reasoning") return block.thinking(part.text, part.providerMetadata?.anthropic?.signature)
  if (part.type !== "tool-result") return block.other()
  const content = textOf(part.result.value) ?? [block.other()]
  return block.result(part.id, content, part.result.type === "error")
}

// When the model last answered, by the stored messages. After a resume or a fork, nothing else tells.
async function lastAnswered(host, sessionID) {
  const stored = await host.session.context({ sessionID })
  return stored.findLast((message) => message.type === "assistant")?.time.created
}

// A message with digests in place of its aged results, and without its dropped thinking.
function edited2(message, { digests, folded, droppedThinking }) {
  if (!digests.size) return message
  if (message.content.some((part) => folded.has(part.id))) return withoutCalls2(message, digests)
  const aged = (part) => {
    if (part.type !== "tool-result" || !digests.has(part.id)) return part
    return { ...part, result: { type: "text", value: digests.get(part.id) } }
  }
  const kept = message.content.filter((part) => !droppedThinking.has(part.providerMetadata?.anthropic?.signature))
  return { ...message, content: kept.map(aged) }
}

// What stands for a message whose calls are folded: the digests for their results, or the text of their reply.
function withoutCalls2(message, digests) {
  if (message.role === "tool")
    return { role: "user", content: message.content.map((part) => block.text(digests.get(part.id))) }
  const said = message.content.filter((part) => part.type === "text")
  return said.length ? { ...message, content: said } : []
}

export default { id: "tersely", server: version1, setup: version2 }
