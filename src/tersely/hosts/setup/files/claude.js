// Claude Code raises `session.compact` when its context passes a threshold, and a module may answer with messages of
// its own. So to age old results we lower the threshold for one request. Three things keep the host from making its
// own summary instead: we arm only with the digests in hand, any fault answers `skip`, and our PreCompact hook refuses.
const STEPS_APART = 4 // the host ends a turn with three compactions in a row that are closer than this
const AT_WORK = ["pending", "running", "waiting"] // as the status of a subagent

const calls = new Map() // by id, until the result is stored
const background = new Map() // each background command, by the file that it prints to
let serving = false // under an organisation's guard no prompt reaches us, and the command hooks do the work
let lastPrompt // the id of its row
let armed // the digests, while the threshold is lowered
let stepsSinceAgeing = STEPS_APART
let agedInHaste = false // the last time was closer than STEPS_APART to the one before
let lastRequest // when this process last called the model, in seconds

// This host's way to run a command and to use a socket, for `ask`.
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

// The session, or one of its subagents, as tersely knows it.
async function agentOf($, subagent) {
  const [session, cwd, project, info] = await Promise.all([
    $.session.id(),
    $.session.cwd(),
    $.session.root(),
    $.session.info(),
  ])
  return { session, subagent, cwd, project, transcript: info.transcriptPath }
}

// Take the session over from the command hooks, pass the prompt on, and age the history if the cache is cold.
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

// A result block of a row that is about to be stored, with its text compressed if we may and can do so.
async function compressed($, row, result) {
  const call = calls.get(result.tool_use_id)
  calls.delete(result.tool_use_id)
  const original = textOf(result.content)
  if (!call || original === undefined || !isOursToCompress(call, result, original)) return result
  const { backgroundOutputPath, persistedOutputPath } = call.record ?? {}
  if (backgroundOutputPath) background.set(backgroundOutputPath, call.input.command)
  const { text } = await ask(transport($), await agentOf($, row.agentId), {
    event: "result",
    id: result.tool_use_id,
    tool: call.tool,
    input: call.input,
    text: original,
    is_error: result.is_error,
    exit_code: exitedWithZero(call, result) ? 0 : undefined,
    saved_at: isShell(call) ? persistedOutputPath : undefined,
    background: background.get(wholeFileReadBy(call)),
  })
  return text ? { ...result, content: text } : result
}

function isShell(call) {
  return call.tool === "Bash" || call.tool === "PowerShell"
}

// Whether this module takes a result: any success while it serves, and a failed command always, as no command hook
// can replace that. Any other error may be a refusal, which must stand.
function isOursToCompress(call, result, text) {
  if (!result.is_error) return call.served
  return isShell(call) && /^Exit code \d+\n/.test(text)
}

// Whether the call is a command that is known to have ended with the status 0.
function exitedWithZero(call, result) {
  const { interrupted, returnCodeInterpretation, backgroundOutputPath } = call.record ?? {}
  const mayHaveOtherStatus = interrupted || returnCodeInterpretation || backgroundOutputPath
  return isShell(call) && !result.is_error && !mayHaveOtherStatus
}

// The path of the file that a call prints whole, if it does so.
function wholeFileReadBy({ tool, input }) {
  if (tool === "Read" && input.offset === undefined && input.limit === undefined) return input.file_path
  if (tool === "Bash") return /^cat "?([^"]+)"?$/.exec(input.command)?.[1]
}

// If the prompt cache is cold, fetch digests and lower the threshold, so that the next request raises a compaction.
async function armIfCold($, agent) {
  const cache = await cacheState($)
  if (!ageing || armed || !cache.isCold || !(await mayCompact($))) return
  const edits = await fetchEdits($, agent, cache)
  if (!edits || armed) return
  const threshold = await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")
  armed = { ...edits, threshold }
  await $.env.set("TERSELY_CLAUDE_AGEING", "1")
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "1")
}

// Whether the prompt cache is cold, with the time, the cache's life and how long it has been idle, in seconds.
async function cacheState($) {
  const cache = (await $.session.usage()).promptCache
  const now = (await $.clock.now()) / 1000
  if (!cache) return { now, isCold: !lastRequest } // a resumed session before its first reply; tersely checks its age
  const ttl = cache.ttl === "1h" ? 3600 : 300
  const idle = ttl + now - cache.expiresAt / 1000
  // The host learns of a request only when its reply has ended, and a quick tool ends sooner.
  const justCalled = lastRequest && now - lastRequest <= ttl
  const hasExpired = cache.expiresAt && !cache.isWarm
  return { now, ttl, idle, isCold: hasExpired && !justCalled }
}

// Ask tersely which old results to age. Undefined if there is none that we can rebuild.
async function fetchEdits($, agent, { now, idle, ttl }) {
  const { messages, attached } = await history($)
  if (!attached.size) return
  const model = await $.session.model()
  const request = { event: "history", messages, model, now, idle, cache_ttl: ttl, cold_only: true }
  const reply = await ask(transport($), agent, request)
  const digests = new Map()
  for (const [id, digest] of Object.entries(reply.digests ?? {}))
    if (attached.has(id)) digests.set(id, digest + attached.get(id))
  if (!digests.size) return
  return { digests, folded: new Set(reply.folded), dropsThinking: reply.dropped_thinking.length > 0 }
}

// Whether it is safe to lower the threshold: compaction and hooks are on, and no subagent, which would trip it too,
// is at work.
async function mayCompact($) {
  if ((await $.env.get("DISABLE_AUTO_COMPACT")) || (await $.env.get("DISABLE_COMPACT"))) return false
  const settings = await $.settings.read()
  if (settings.autoCompactEnabled === false || settings.disableAllHooks) return false
  const subagents = await $.agent.list()
  return !subagents.some(({ status }) => AT_WORK.includes(status))
}

// The conversation, and for each result that we may rebuild, what the host has attached behind it.
async function history($) {
  const results = (await $.session.messages()).flatMap((row) => row.toolResults ?? [])
  const ownText = new Map(results.map((result) => [result.tool_use_id, result.text]))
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

// The text that the host has attached to a result, such as a folder's CLAUDE.md or a queued prompt. A rebuilt row
// would lose it, so it goes behind the digest. Undefined if it is more than text, or can't be told from `text`.
function attachedTo(result, text, { content }) {
  const whole = textOf(result.content)
  const isPlain = content.every((part) => part.type === "tool_result" || part.type === "text")
  if (!isPlain || text === undefined || !whole?.includes(text.trim())) return
  const inside = whole.replace(text.trim(), "").trim()
  const isLastResult = result === content.findLast((part) => part.type === "tool_result")
  const reminders = isLastResult ? content.filter((part) => part.text?.startsWith("<system-reminder>")) : []
  const pieces = [inside, ...reminders.map((part) => part.text)].filter(Boolean)
  return pieces.map((piece) => `\n\n${piece}`).join("")
}

// Give the host's threshold for a compaction the value that it had before we armed.
async function restoreThreshold($) {
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", armed.threshold)
}

// Drop the digests, and undo what `armIfCold` has set.
async function disarm($) {
  if (!armed) return
  await restoreThreshold($)
  await $.env.set("TERSELY_CLAUDE_AGEING", undefined)
  armed = undefined
}

// The answer to `session.compact`: the rows with their digests, or `skip` if none of them changes.
function aged(rows, { digests, folded, dropsThinking }) {
  const isAged = (row) => row.toolResults?.some((result) => digests.has(result.tool_use_id))
  const isFoldedCall = (row) => row.toolUses.some((call) => folded.has(call.tool_use_id))
  const isThinking = (row) => row.role === "assistant" && !row.text && !row.toolUses.length
  let firstChanged = rows.findIndex((row) => isAged(row) || isFoldedCall(row))
  if (firstChanged < 0) return { skip: "tersely found nothing to age" }
  firstChanged = startOfReply(rows, firstChanged)
  const messages = rows.flatMap((row, index) => {
    if (isThinking(row) && dropsThinking && index >= firstChanged) return []
    if (isFoldedCall(row)) return row.text ? { role: row.role, text: row.text, toolUses: [] } : []
    return isAged(row) ? rebuilt(row, digests, folded) : row
  })
  return { messages }
}

// The index of the first row of the reply that holds this row, which is its thinking. Any other row is its own start.
function startOfReply(rows, index) {
  let start = index
  while (rows[start].role === "assistant" && rows[start - 1]?.role === "assistant") start -= 1
  return start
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

// Register the module's handlers with the host.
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
    for (const part of row.message.content) content.push(await compressed($, row, part).catch(() => part))
    const changed = content.some((part, index) => part !== row.message.content[index])
    const stored = await next(changed ? { ...row, message: { ...row.message, content } } : row)
    // A long command, or a question to the user, may outlast the cache too.
    const mainAgentWaits = [...calls.values()].some((call) => !call.agentId)
    const stepIsDone = isNew && !row.agentId && !mainAgentWaits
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
