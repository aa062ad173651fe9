// Written by `tersely init`, which replaces this file. It hands the host's events to tersely and applies the replies.
const HOOK = []

const WAIT_MS = 1800
const PATIENT_MS = 10_000 // for a whole history
const START_MS = 3000 // for the hook's command, beyond the wait that it keeps itself
const CHARS_PER_MS = 1000 // a larger payload is given longer
const MEDIA = new Set(["image", "document", "file", "media"])

let address // a promise of the resident's socket and of the head to put before each payload
let ageing = true // until a reply says that the setting is off
const inStep = new Set() // the agents whose context is as tersely believes

const keyOf = (agent) => `${agent.session}:${agent.subagent ?? ""}`

// The reply to an event, or {} after any fault. `io` is this host's way to run a command and to use a socket.
async function ask(io, agent, fields) {
  const key = keyOf(agent)
  try {
    const in_step = inStep.has(key)
    inStep.add(key)
    const replacer = fields.event === "history" ? withoutMedia : undefined
    const body = JSON.stringify({ ...agent, ...fields, in_step }, replacer)
    const reply = JSON.parse(await send(io, fields.event, body))
    if (reply.ageing === undefined) throw new Error("no answer")
    ageing = reply.ageing
    return reply
  } catch {
    inStep.delete(key) // tersely may think that its reply arrived
    return {}
  }
}

// Send a payload to the resident's socket, or else through the hook's command. Returns the reply's text.
async function send(io, event, body) {
  const patient = event === "history"
  const wait = await timeLimit(io, body, patient)
  // Only the command has the whole environment, and the work at the end may need a model's key.
  const resident = event === "end" ? {} : await findResident(io, event, wait)
  if (resident.socket) {
    const started = Date.now()
    try {
      return await io.post(resident.socket, resident.head + body, wait)
    } catch (error) {
      address = {} // the command, which starts another resident, serves until the next prompt
      if (Date.now() - started > wait / 2) throw error // it is stuck, not gone, and the agent has waited enough
    }
  }
  const command = patient ? [...HOOK, "--patient"] : HOOK
  return io.run(command, body, wait + START_MS)
}

// The milliseconds to wait for the reply to a payload. TERSELY_WAIT, in seconds, can raise them.
async function timeLimit(io, body, patient) {
  const usual = patient ? PATIENT_MS : WAIT_MS
  const chosen = 1000 * Number(await io.wait()) || 0
  return Math.max(usual, chosen) + body.length / CHARS_PER_MS
}

// The resident's socket and head, or {} if there is none. The hook's command is asked, and its answer is kept.
async function findResident(io, event, wait) {
  if (event === "prompt" && !(await address)?.socket) address = undefined // where there is none, look once a turn
  address ??= io
    .run([...HOOK, "--address"], "", wait + START_MS)
    .then(JSON.parse)
    .catch(() => ({}))
  return address
}

// A replacer for JSON.stringify that leaves out the bytes of pictures and documents.
function withoutMedia(name, value) {
  return MEDIA.has(value?.type) ? { type: "image" } : value
}

// A result that is a string or a list of text parts, as one text. Undefined if it holds anything else.
function textOf(content) {
  if (typeof content === "string") return content
  if (Array.isArray(content) && content.every((part) => part.type === "text"))
    return content.map((part) => part.text).join("\n")
}
