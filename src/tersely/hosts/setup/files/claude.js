// Claude Code raises `session.compact` when its context passes a threshold, and a module may answer with messages of
// its own. So to age old results we lower the threshold for one request. Three things keep the host from making its
// own summary instead: we arm only with the digests in hand, any fault answers `skip`, and our PreCompact hook refuses.
const STEPS_APART = 4 // the host ends a turn with three compactions in a row that are closer than this

const calls = new Map() // by id, until the result is stored
const background = new Map() // each background command, by the file that it prints to
let serving = false // under an organisation's guard no prompt reaches us, and the command hooks do the work
let lastPrompt // the id of its row
let armed // the digests, while the threshold is lowered
let stepsSinceAgeing = STEPS_APART
let agedInHaste = false // the last time was closer than STEPS_APART to the one before
let lastRequest // when this process last called the model, in seconds

function transport($) {
  return {
    wait: () => $.env.get("TERSELY_WAIT"),
    run: async (argv, stdin, ms) => (await $.process.run(argv, { stdin, timeoutMs: Math.ceil(ms) })).stdout,
    post: async (socketPath, body, ms) => {
      const init = { method: "POST", socketPath, body, timeoutMs: Math.ceil(ms) }
      const response = await $.http.fetch("http://tersely/hook", init)
      if (!response.ok) throw new Error("refused")
      return response.text
    },
  }
}

async function agentOf($, subagent) {
  const [session, cwd, project, info] = await Promise.all([
    $.session.id(),
    $.session.cwd(),
    $.session.root(),
    $.session.info(),
  ])
  return { session, subagent, cwd, project, transcript: info.transcriptPath }
}

async function onPrompt($, prompt) {
  const agent = await agentOf($)
  await $.env.set("TERSELY_CLAUDE_SESSION", agent.session)
  serving = true
  const rewound = !lastPrompt || "deny" in (await $.session.messages({ after: lastPrompt }))
  if (rewound) inStep.delete(keyOf(agent))
  if (prompt.origin?.kind !== "task-notification")
    await ask(transport($), agent, { event: "prompt", text: prompt.text })
  if (!prompt.turnId) await armIfCold($, agent)
}

async function seen($, row, result) {
  const call = calls.get(result.tool_use_id)
  calls.delete(result.tool_use_id)
  const original = textOf(result.content)
  if (!call || original === undefined) return result
  const isShell = call.tool === "Bash" || call.tool === "PowerShell"
  // Any other error may be a refusal, which must stand. No command hook can replace a failure, so we always take those.
  const isFailure = isShell && /^Exit code \d+\n/.test(original)
  if (result.is_error ? !isFailure : !call.served) return result
  const { interrupted, returnCodeInterpretation, backgroundOutputPath, persistedOutputPath } = call.record ?? {}
  if (backgroundOutputPath) background.set(backgroundOutputPath, call.input.command)
  const succeeded = isShell && !result.is_error && !interrupted && !returnCodeInterpretation && !backgroundOutputPath
  const { text } = await ask(transport($), await agentOf($, row.agentId), {
    event: "result",
    id: result.tool_use_id,
    tool: call.tool,
    input: call.input,
    text: original,
    is_error: result.is_error,
    exit_code: succeeded ? 0 : undefined,
    saved_at: isShell ? persistedOutputPath : undefined,
    background: background.get(wholeFileReadBy(call)),
  })
  return text ? { ...result, content: text } : result
}

function wholeFileReadBy({ tool, input }) {
  if (tool === "Read" && input.offset === undefined && input.limit === undefined) return input.file_path
  if (tool === "Bash") return /^cat "?([^"]+)"?$/.exec(input.command)?.[1]
}

async function armIfCold($, agent) {
  const cache = (await $.session.usage()).promptCache // none before a resumed session's first reply
  const now = (await $.clock.now()) / 1000
  const cache_ttl = cache && (cache.ttl === "1h" ? 3600 : 300)
  // The host learns of a request only when its reply has ended, and a quick tool ends sooner.
  const justCalled = lastRequest && !(now - lastRequest > cache_ttl)
  const isCold = !justCalled && (!cache || (cache.expiresAt && !cache.isWarm))
  if (!ageing || armed || !isCold || !(await mayCompact($))) return
  const { messages, attached } = await history($)
  if (!attached.size) return
  const idle = cache && cache_ttl + now - cache.expiresAt / 1000
  const request = { event: "history", messages, model: await $.session.model(), now, idle, cache_ttl, cold_only: true }
  const reply = await ask(transport($), agent, request)
  const changes = Object.entries(reply.digests ?? {}).filter(([id]) => attached.has(id))
  const digests = new Map(changes.map(([id, text]) => [id, text + attached.get(id)]))
  if (!digests.size || armed) return
  const threshold = await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")
  armed = { digests, folded: new Set(reply.folded), dropsThinking: reply.dropped_thinking.length > 0, threshold }
  await $.env.set("TERSELY_CLAUDE_AGEING", "1")
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "1")
}

// The threshold holds for the whole process, so a subagent at work would trip it too.
async function mayCompact($) {
  if ((await $.env.get("DISABLE_AUTO_COMPACT")) || (await $.env.get("DISABLE_COMPACT"))) return false
  const settings = await $.settings.read()
  if (settings.autoCompactEnabled === false || settings.disableAllHooks) return false
  return (await $.agent.list()).every(({ status }) => !["pending", "running", "waiting"].includes(status))
}

// The conversation, and for each result that we may rebuild, what the host has attached behind it.
async function history($) {
  const rows = (await $.session.messages()).flatMap((row) => row.toolResults ?? [])
  const ownText = new Map(rows.map((result) => [result.tool_use_id, result.text]))
  const attached = new Map()

  function withoutAttachments(part, message) {
    if (part.type !== "tool_result") return part
    const text = ownText.get(part.tool_use_id)
    const behind = attachedTo(part, text, message)
    if (behind === undefined) return { ...part, content: [{ type: "image" }] } // media is never aged
    attached.set(part.tool_use_id, behind)
    return { ...part, content: text }
  }

  const messages = (await $.session.messages({ as: "api" })).map((message) => ({
    ...message,
    content: message.content.map((part) => withoutAttachments(part, message)),
  }))
  return { messages, attached }
}

// A rebuilt row loses its attachments, such as a folder's CLAUDE.md or a queued prompt, so they go behind the digest.
// Undefined if they are more than text, or can't be told from the result's own `text`.
function attachedTo(result, text, { content }) {
  const whole = textOf(result.content)
  const isPlain = content.every((part) => part.type === "tool_result" || part.type === "text")
  if (!isPlain || text === undefined || !whole?.includes(text.trim())) return
  const pieces = [whole.replace(text.trim(), "").trim()]
  if (result === content.findLast((part) => part.type === "tool_result"))
    pieces.push(...content.filter((part) => part.text?.startsWith("<system-reminder>")).map((part) => part.text))
  return pieces.map((piece) => piece && `\n\n${piece}`).join("")
}

async function restoreThreshold($) {
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", armed.threshold)
}

async function disarm($) {
  if (!armed) return
  await restoreThreshold($)
  await $.env.set("TERSELY_CLAUDE_AGEING", undefined)
  armed = undefined
}

function aged(rows, { digests, folded, dropsThinking }) {
  const isAged = (row) => row.toolResults?.some((result) => digests.has(result.tool_use_id))
  const isFoldedCall = (row) => row.toolUses.some((call) => folded.has(call.tool_use_id))
  const isThinking = (row) => row.role === "assistant" && !row.text && !row.toolUses.length
  let first = rows.findIndex((row) => isAged(row) || isFoldedCall(row))
  if (first < 0) return { skip: "tersely found nothing to age" }
  while (rows[first].role === "assistant" && rows[first - 1]?.role === "assistant") first -= 1 // the reply's thinking
  const messages = rows.flatMap((row, index) => {
    if (isThinking(row) && dropsThinking && index >= first) return []
    if (isFoldedCall(row)) return row.text ? { role: row.role, text: row.text, toolUses: [] } : []
    return isAged(row) ? rebuilt(row, digests, folded) : row
  })
  return { messages }
}

// A row of results with their digests. Where a call has gone, its digest is plain text.
function rebuilt(row, digests, folded) {
  const results = row.toolResults.map(({ tool_use_id, isError, text }) => ({
    tool_use_id,
    isError,
    text: digests.get(tool_use_id) ?? text,
  }))
  const notes = results.filter((result) => folded.has(result.tool_use_id)).map((result) => result.text)
  return {
    role: row.role,
    text: [...notes, row.text].filter(Boolean).join("\n"),
    toolUses: [],
    toolResults: results.filter((result) => !folded.has(result.tool_use_id)),
  }
}

export function register(on) {
  on("prompt.submit", async ($, prompt, next) => {
    await onPrompt($, prompt).catch(() => {})
    return next(prompt)
  })

  on("tool.call", async ($, event, next) => {
    const { tool, tool_use_id, agentId, ...input } = event
    const call = { tool, input, agentId, served: serving }
    calls.set(tool_use_id, call)
    const outcome = await next(event)
    call.record = outcome?.result
    return outcome
  })

  on("session.append", { door: "prompt" }, ($, row, next) => {
    if (!row.agentId) lastPrompt = row.uuid
    return next(row)
  })

  on("session.append", { door: "tool-result" }, async ($, row, next) => {
    const isNew = row.message.content.some((part) => calls.has(part.tool_use_id)) // a compaction stores old ones again
    const content = []
    for (const part of row.message.content) content.push(await seen($, row, part).catch(() => part))
    const changed = content.some((part, index) => part !== row.message.content[index])
    const stored = await next(changed ? { ...row, message: { ...row.message, content } } : row)
    // A long command, or a question to the user, may outlast the cache too.
    const stepIsDone = isNew && !row.agentId && [...calls.values()].every((call) => call.agentId)
    const hasRoom = stepsSinceAgeing >= STEPS_APART || !agedInHaste
    if (serving && stepIsDone && hasRoom) await armIfCold($, await agentOf($)).catch(() => {})
    return stored
  })

  on("session.compact", async ($, event, next) => {
    if (!armed || event.trigger === "manual") return next(event)
    if (event.agentId || event.trigger !== "auto") return { skip: "tersely is ageing the main conversation" }
    await restoreThreshold($)
    agedInHaste = stepsSinceAgeing < STEPS_APART
    stepsSinceAgeing = 0
    return aged(event.messages, armed)
  }).catch(($, event, next) => (armed && !next.called ? { skip: "tersely could not age the results" } : next(event)))

  // The request is on its way, so the moment has passed, whether or not the host took it.
  on("turn.step", async function* ($, step, next) {
    if (!step.agentId) {
      stepsSinceAgeing += 1
      for (const [id, call] of calls) if (!call.agentId) calls.delete(id) // a script's own calls get no result
      await disarm($)
      lastRequest = (await $.clock.now()) / 1000
    }
    return yield* next(step)
  })
}
