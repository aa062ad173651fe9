export default function (pi) {
  let current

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

function history(messages, { model, sessionManager }) {
  // pi keeps the cache warm for a while with requests of its own.
  const warmed = sessionManager.getBranch().findLast((entry) => entry.kind === "cache_warm")
  const answered = messages.findLast((message) => message.role === "assistant")
  return {
    messages: messages.map(converted),
    model: model?.id,
    idle: secondsSince(Math.max(answered?.timestamp ?? 0, Date.parse(warmed?.timestamp) || 0)),
    cache_ttl: model?.promptCache?.[process.env.PI_CACHE_RETENTION === "long" ? "long" : "short"],
  }
}

function converted(message) {
  if (message.role === "toolResult")
    return { role: "user", content: [block.result(message.toolCallId, message.content, message.isError)] }
  const parts = message.content ?? message.summary ?? message.output ?? []
  const content = (typeof parts === "string" ? [block.text(parts)] : parts).flatMap((part) => {
    if (part.type === "text") return block.text(part.text)
    if (part.type === "toolCall") return block.call(part.id, part.name, part.arguments)
    if (part.type === "thinking") return block.thinking(part.thinking, part.thinkingSignature)
    return block.other()
  })
  return { role: message.role === "assistant" ? "assistant" : "user", content }
}

function edited(message, { digests, folded, droppedThinking }) {
  if (digests.has(message.toolCallId)) {
    const content = [block.text(digests.get(message.toolCallId))]
    return folded.has(message.toolCallId)
      ? { role: "user", content, timestamp: message.timestamp }
      : { ...message, content }
  }
  if (message.role !== "assistant") return message
  const folds = message.content.some((part) => folded.has(part.id))
  const content = message.content.filter((part) =>
    folds ? part.type === "text" : !droppedThinking.has(part.thinkingSignature),
  )
  return content.length ? { ...message, content } : []
}
