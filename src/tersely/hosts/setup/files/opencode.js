// Written by `tersely init`. It forwards OpenCode's events to `tersely hook opencode`.
import { execFile } from "node:child_process"

const HOOK = []

export const Tersely = async ({ directory }) => {
  // Never rejects: the message of an exception would take the result's place.
  const send = (hook_event_name, session_id, fields) =>
    new Promise((resolve) => {
      const options = { timeout: 30_000, maxBuffer: 2 ** 26, windowsHide: true }
      const child = execFile(HOOK[0], HOOK.slice(1), options, (error, reply) => resolve(error ? "" : reply))
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ hook_event_name, session_id, cwd: directory, ...fields }))
    })
      .then(JSON.parse)
      .catch(() => ({}))

  let pending // OpenCode doesn't wait for `event`, so the next hook and the exit wait for it here
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.compacted" || type === "session.idle")
        pending = Promise.all([pending, send(type, properties.sessionID)]).then(() => {})
    },
    dispose: async () => pending,
    "chat.message": async ({ sessionID }, { parts }) => {
      await pending
      await send("chat.message", sessionID, { prompt: parts.map((part) => part.text ?? "").join("\n") })
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      await pending
      const fields = { tool, args, output: result?.output, metadata: result?.metadata }
      const { output } = await send("tool.execute.after", sessionID, fields)
      if (output) result.output = output
    },
  }
}
