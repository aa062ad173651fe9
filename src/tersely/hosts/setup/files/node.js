// For hosts that run plugins under Node or Bun, and that show them the history before each model call.
import { execFile } from "node:child_process"
import { request } from "node:http"

const MOST_REPLY_BYTES = 2 ** 27
const io = { wait: () => process.env.TERSELY_WAIT, run: runCommand, post: postToSocket }

// Run a command with this standard input, and return what it prints.
function runCommand([program, ...words], stdin, ms) {
  return new Promise((resolve, reject) => {
    const options = { timeout: Math.ceil(ms), maxBuffer: MOST_REPLY_BYTES, windowsHide: true }
    const child = execFile(program, words, options, (error, reply) => (error ? reject(error) : resolve(reply)))
    child.stdin.on("error", () => {}) // the callback gets the failure too
    child.stdin.end(stdin)
  })
}

// Post a job to the resident, and return its reply. Rejects after `ms`, or if the resident refuses.
function postToSocket(socketPath, body, ms) {
  let timer
  const reply = new Promise((resolve, reject) => {
    const headers = { "Content-Length": Buffer.byteLength(body) }
    const call = request({ socketPath, path: "/hook", method: "POST", headers }, (response) => {
      const chunks = []
      response.on("data", (chunk) => chunks.push(chunk))
      response.on("error", reject)
      response.on("end", () => (response.statusCode === 200 ? resolve(Buffer.concat(chunks).toString()) : reject()))
    })
    timer = setTimeout(() => reject(call.destroy()), ms)
    call.on("error", reject)
    call.end(body)
  })
  return reply.finally(() => clearTimeout(timer))
}

// Wrap a handler so that it can't throw. An exception would end the run, or take a result's place.
const safely =
  (handler) =>
  async (...values) => {
    try {
      return await handler(...values)
    } catch {}
  }

// Anthropic's blocks, into which each plugin turns its host's history.
const block = {
  text: (text) => ({ type: "text", text }),
  thinking: (thinking, signature) => (signature ? { type: "thinking", thinking, signature } : []),
  call: (id, name, input) => ({ type: "tool_use", id, name, input }),
  result: (tool_use_id, content, is_error) => ({ type: "tool_result", tool_use_id, content, is_error }),
  other: () => ({ type: "image" }),
}

// The edits that a reply asks for, by call id or signature.
// A `folded` call goes altogether, with the reasoning that led to it, and its digest is plain text.
function editsIn({ digests = {}, folded = [], dropped_thinking = [] }) {
  return {
    digests: new Map(Object.entries(digests)),
    folded: new Set(folded),
    droppedThinking: new Set(dropped_thinking),
  }
}

// One session of the host. `agent` is how tersely knows it.
class Conversation {
  constructor(agent) {
    this.agent = agent
    this.marks = new Set() // what we know to be in the context
    this.usage = [] // of the model calls since the last event
    this.edits = editsIn({})
  }

  // Send an event with the usage gathered since the last one, and return the reply.
  ask(fields) {
    const usage = this.usage
    this.usage = []
    return ask(io, this.agent, { ...fields, usage })
  }

  // The text to show in a result's place, if there is one.
  async see(result) {
    if (result.text === undefined) return
    const reply = await this.ask({ event: "result", ...result })
    return reply.text
  }

  // Tell tersely if the context has lost text since the last model call, as by a compaction, a pruning or a rewind.
  // `marks` name each message and result that it holds now.
  async follow(marks) {
    const present = new Set(marks)
    const lost = [...this.marks].some((mark) => !present.has(mark))
    this.marks = present
    if (lost) await this.ask({ event: "compaction" })
  }

  // The edits to make to this request. After a fault they are the last ones, so that the prompt cache holds.
  async age(history) {
    if (!ageing) return this.edits
    const { messages, ...cache } = await history()
    const filled = messages.filter((message) => message.content.length)
    const reply = await this.ask({ event: "history", messages: filled, ...cache })
    if (reply.digests) this.edits = editsIn(reply)
    return this.edits
  }

  // Tell tersely, in one event, that these conversations are over.
  static async end(conversations) {
    const ends = conversations.map(({ agent, usage }) => ({ ...agent, event: "end", usage }))
    if (ends.length) await ask(io, ends[0], { event: "end", others: ends.slice(1) })
  }
}

// The seconds since a time in milliseconds. Undefined if there is no such time.
function secondsSince(ms) {
  return ms ? Math.max(0, Date.now() - ms) / 1000 : undefined
}
