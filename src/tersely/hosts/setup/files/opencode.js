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

  of(session) {
    if (!this.has(session)) this.set(session, new Conversation({ session, cwd: this.cwd }))
    return this.get(session)
  }

  end() {
    const ended = [...this.values()]
    this.clear()
    return Conversation.end(ended)
  }
}

function usageOf(model, { input, output, reasoning, cache }) {
  return { model, tokens: { fresh: input, read: cache.read, written: cache.write, output: output + reasoning } }
}

// What the host will leave of a result that it has not cut yet, if that is less than all.
function shownOf(text, metadata) {
  if (text === undefined || metadata?.truncated !== undefined) return
  const shown = Buffer.from(text.split("\n", CUT_LINES).join("\n")).subarray(0, CUT_BYTES).toString()
  return shown.length < text.length ? shown : undefined
}

async function version1({ directory }) {
  const conversations = new Conversations(directory)
  return {
    dispose: safely(() => conversations.end()),

    event: safely(({ event: { type, properties } }) => {
      const conversation = conversations.get(properties?.part?.sessionID)
      if (type === "message.part.updated" && properties.part.type === "step-finish")
        conversation.usage.push(usageOf(conversation.model, properties.part.tokens))
    }),

    "chat.message": safely(({ sessionID }, { parts }) =>
      conversations.of(sessionID).ask({ event: "prompt", text: parts.map((part) => part.text ?? "").join("\n") }),
    ),

    "tool.execute.after": safely(async ({ sessionID, callID, tool, args }, result) => {
      const original = textOf(result.output ?? result.content) // an MCP tool has the second
      const text = await conversations.of(sessionID).see({
        id: callID,
        tool,
        input: args,
        text: original,
        is_error: result.isError,
        exit_code: result.metadata?.exit,
        saved_at: tool === "bash" ? result.metadata?.outputPath : undefined,
        shown: shownOf(original, result.metadata),
      })
      if (text && result.output === undefined) result.content = [block.text(text)]
      else if (text) result.output = text
    }),

    "experimental.chat.messages.transform": safely(async (_, { messages }) => {
      const conversation = conversations.of(messages[0].info.sessionID)
      conversation.model = messages.findLast(({ info }) => info.model).info.model.modelID
      const results = messages.flatMap(({ parts }) => parts.filter(isKeptResult))
      await conversation.follow([...messages.map(({ info }) => info.id), ...results.map((part) => part.callID)])
      const edits = await conversation.age(() => history1(messages, conversation.model))
      if (edits.digests.size) messages.splice(0, Infinity, ...messages.flatMap((message) => edited1(message, edits)))
    }),
  }
}

function isKeptResult(part) {
  return part.type === "tool" && part.state.status === "completed" && !part.state.time.compacted
}

function history1(messages, model) {
  const converted = messages.flatMap(({ info, parts }) => {
    const content = parts.flatMap((part) => {
      if (part.type === "text") return block.text(part.text)
      if (part.type === "tool") return block.call(part.callID, part.tool, part.state.input)
      if (part.type === "reasoning") return block.thinking(part.text, part.metadata?.anthropic?.signature)
      return []
    })
    const results = parts.filter((part) => part.type === "tool").map(result1)
    return [
      { role: info.role, content },
      { role: "user", content: results },
    ]
  })
  const answered = messages.findLast(({ info }) => info.role === "assistant")
  return { messages: converted, model, idle: secondsSince(answered?.info.time.created) }
}

function edited1({ info, parts }, { digests, folded, droppedThinking }) {
  const gone = parts.filter((part) => folded.has(part.callID))
  if (gone.length) {
    const notes = {
      info: { role: "user", id: `${info.id}-notes`, sessionID: info.sessionID, time: info.time },
      parts: gone.map((part) => block.text(digests.get(part.callID))),
    }
    const said = parts.filter((part) => part.type === "text")
    return said.length ? [{ info, parts: said }, notes] : notes
  }
  const aged = (part) => ({ ...part, state: { ...part.state, output: digests.get(part.callID) } })
  const kept = parts.filter((part) => !droppedThinking.has(part.metadata?.anthropic?.signature))
  return { info, parts: kept.map((part) => (isKeptResult(part) && digests.has(part.callID) ? aged(part) : part)) }
}

// A result that we can't rewrite goes as media, which is never aged.
function result1(part) {
  const rewritable = isKeptResult(part) && !part.state.attachments?.length
  return block.result(part.callID, rewritable ? part.state.output : [block.other()], part.state.status === "error")
}

async function version2(host) {
  if (!host.tool?.hook || !host.session?.hook) return // version 1 calls this too
  const conversations = new Conversations(host.location.directory)

  await host.session.hook(
    "prompt",
    safely(({ sessionID, prompt }) => conversations.of(sessionID).ask({ event: "prompt", text: prompt.text })),
  )

  // The tool that the model called. A script's own calls share its id, and the script reads their results.
  const called = new Map()
  await host.tool.hook(
    "execute.before",
    safely(({ id, tool }) => void called.set(id, called.get(id) ?? tool)),
  )

  await host.tool.hook(
    "execute.after",
    safely(async (event) => {
      if (called.get(event.id) !== event.tool) return
      called.delete(event.id)
      if (event.status !== "completed") return
      const { content, metadata } = event.result
      const text = await conversations.of(event.sessionID).see({
        id: event.id,
        tool: event.tool,
        input: event.input,
        text: textOf(content),
        exit_code: metadata?.exit,
        saved_at: event.tool === "shell" && metadata?.truncated ? savedAt(event.result.output.output) : undefined,
        shown: shownOf(textOf(content), metadata),
      })
      if (text) event.result = { ...event.result, content: [block.text(text)] }
    }),
  )

  const beforeCall = safely(async (event) => {
    const conversation = conversations.of(event.sessionID)
    conversation.model = event.model.id
    await conversation.follow(event.messages.flatMap((message) => message.id ?? []))
    const messages = await withBackgroundOutput(event.messages, conversation, host.storage)
    const edits = await conversation.age(() => history2(messages, conversation, host))
    conversation.lastCall = Date.now()
    event.messages = messages.flatMap((message) => edited2(message, edits))
  })
  await host.session.hook("context", beforeCall)
  await host.session.hook("compaction", beforeCall) // whole results would miss the cache, and might not fit the window

  safely(async () => {
    for await (const { type, data } of host.event.subscribe()) {
      const conversation = conversations.get(data?.sessionID)
      if (type === "session.step.ended") conversation?.usage.push(usageOf(conversation.model, data.tokens))
    }
  })()
  return safely(() => conversations.end())
}

// The host's own last line of an output that it has cut.
function savedAt(output) {
  return /; full output saved to (.+)\]$/.exec(output)?.[1]
}

// A background command's output comes as a message, which no hook can change for good. So we keep what we first sent.
async function withBackgroundOutput(messages, conversation, storage) {
  const answered = messages.findLastIndex((message) => message.role === "assistant")
  const changed = [...messages]
  for (const [index, message] of messages.entries()) {
    const found = message.role === "user" && FINISHED.exec(textOf(message.content))?.groups
    if (!found) continue
    let text = await storage.get(found.id)
    if (!text && index > answered) {
      const call = { id: found.id, tool: "shell", input: { command: found.command } }
      text = await conversation.see({ ...call, text: found.output })
      if (text) await storage.set(found.id, text)
    }
    if (text) changed[index] = { ...message, content: [block.text(`${found.head}${text}\n</shell>`)] }
  }
  return changed
}

async function history2(messages, conversation, host) {
  const converted = messages.map(({ role, content }) => ({
    role: role === "assistant" ? role : "user",
    content: content.flatMap((part) => {
      if (part.type === "text") return block.text(part.text)
      if (part.type === "tool-call") return block.call(part.id, part.name, part.input)
      if (part.type === "reasoning") return block.thinking(part.text, part.providerMetadata?.anthropic?.signature)
      if (part.type !== "tool-result") return block.other()
      return block.result(part.id, textOf(part.result.value) ?? [block.other()], part.result.type === "error")
    }),
  }))
  conversation.lastCall ??= await lastAnswered(host, conversation.agent.session)
  return { messages: converted, model: conversation.model, idle: secondsSince(conversation.lastCall) }
}

// After a resume or a fork, only the stored messages tell when the model was last called.
async function lastAnswered(host, sessionID) {
  const stored = await host.session.context({ sessionID })
  return stored.findLast((message) => message.type === "assistant")?.time.created
}

function edited2(message, { digests, folded, droppedThinking }) {
  if (!digests.size) return message
  if (message.content.some((part) => folded.has(part.id))) {
    if (message.role === "tool")
      return { role: "user", content: message.content.map((part) => block.text(digests.get(part.id))) }
    const said = message.content.filter((part) => part.type === "text")
    return said.length ? { ...message, content: said } : []
  }
  const aged = (part) => ({ ...part, result: { type: "text", value: digests.get(part.id) } })
  const content = message.content
    .filter((part) => !droppedThinking.has(part.providerMetadata?.anthropic?.signature))
    .map((part) => (part.type === "tool-result" && digests.has(part.id) ? aged(part) : part))
  return { ...message, content }
}

export default { id: "tersely", server: version1, setup: version2 }
