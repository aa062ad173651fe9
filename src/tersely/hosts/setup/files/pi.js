// The extension: it hands pi's prompts, results and history to tersely.
export default function (pi) {
  let current

  // The conversation of the session that pi is in now.
  function conversation({ cwd, sessionManager }) {
    const session = sessionManager.getSessionId()
    if (current?.agent.session !== session)
      current = new Conversation({ session, cwd, transcript: sessionManager.getSessionFile() })
    return current
  }

  pi.on(
    "before_agent_start",
    safely(async ({ prompt }, context) => {
      if (prompt) await conversation(context).ask({ event: "prompt", text: prompt })
    }),
  )

  pi.on(
    "tool_result",
    safely(async (event, context) => {
      if (event.parentToolCallId) return // a script reads this one, not the model
      const text = await conversation(context).see({
        id: event.toolCallId,
        tool: event.toolName,
        input: event.input,
        text: textOf(event.content),
        is_error: event.isError,
        exit_code: event.structuredContent?.exit_code,
        saved_at: event.toolName === "bash" ? event.details?.fullOutputPath : undefined,
      })
      if (text) return { content: [block.text(text)], structuredContent: event.structuredContent }
    }),
  )

  // Not `context`: a change there folds later system messages into the first, which costs the cache.
  pi.on(
    "context_with_system",
    safely(async ({ messages }, context) => {
      const spoken = messages.filter((message) => message.role !== "system")
      await conversation(context).follow(spoken.map((message) => message.toolCallId ?? message.timestamp))
      const edits = await conversation(context).age(() => history(spoken, context))
      if (edits.digests.size) return { messages: messages.flatMap((message) => edited(message, edits)) }
    }),
  )

  pi.on(
    "session_shutdown",
    safely(async () => {
      const ended = current
      current = undefined
      if (ended) await Conversation.end([ended])
    }),
  )
}

// The conversation as Anthropic messages, with what pi knows of its prompt cache.
function history(messages, { model, sessionManager }) {
  const lastAnswer = messages.findLast((message) => message.role === "assistant")
  // pi keeps the cache warm for a while with requests of its own.
  const lastWarming = sessionManager.getBranch().findLast((entry) => entry.kind === "cache_warm")
  const lastRequest = Math.max(lastAnswer?.timestamp ?? 0, Date.parse(lastWarming?.timestamp) || 0)
  const retention = process.env.PI_CACHE_RETENTION === "long" ? "long" : "short"
  return {
    messages: messages.map(asAnthropic),
    model: model?.id,
    idle: secondsSince(lastRequest),
    cache_ttl: model?.promptCache?.[retention],
  }
}

// One of pi's messages as an Anthropic message.
function asAnthropic(message) {
  if (message.role === "toolResult")
    return { role: "user", content: [block.result(message.toolCallId, message.content, message.isError)] }
  const parts = message.content ?? message.summary ?? message.output ?? []
  const content = typeof parts === "string" ? [block.text(parts)] : parts.flatMap(asBlock)
  return { role: message.role === "assistant" ? "assistant" : "user", content }
}

// One part of a message as an Anthropic block.
function asBlock(part) {
  if (part.type === "text") return block.text(part.text)
  if (part.type === "toolCall") return block.call(part.id, part.name, part.arguments)
  if (part.type === "thinking") return block.thinking(part.thinking, part.thinkingSignature)
  return block.other()
}

// A message with the edits made, or [] if nothing is left of it.
function edited(message, edits) {
  if (edits.digests.has(message.toolCallId)) return agedResult(message, edits)
  if (message.role === "assistant") return editedReply(message, edits)
  return message
}

// A result with its digest in place of its text. Where its call has gone, it becomes a plain message.
function agedResult(message, { digests, folded }) {
  const content = [block.text(digests.get(message.toolCallId))]
  if (folded.has(message.toolCallId)) return { role: "user", content, timestamp: message.timestamp }
  return { ...message, content }
}

// A reply without its dropped thinking. If its calls are folded, only its text stays.
function editedReply(message, { folded, droppedThinking }) {
  const isFolded = message.content.some((part) => folded.has(part.id))
  const stays = (part) => (isFolded ? part.type === "text" : !droppedThinking.has(part.thinkingSignature))
  const content = message.content.filter(stays)
  return content.length ? { ...message, content } : []
}
