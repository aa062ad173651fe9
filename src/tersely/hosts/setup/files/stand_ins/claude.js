// Stands in for Claude Code: registers the module, and gives it one failed command.
import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { request } from "node:http"
import { text as readAll } from "node:stream/consumers"

async function passThrough(plugin, { command, output, cwd }) {
  const handlers = handlersOf(plugin)
  const $ = services(cwd)
  await handlers.get("tool.call")($, { tool: "Bash", tool_use_id: "sample", command }, () => ({}))

  const result = { type: "tool_result", tool_use_id: "sample", content: `Exit code 1\n${output}`, is_error: true }
  const stored = await handlers.get("tool-result")($, { message: { content: [result] } }, (row) => row)
  return [stored.message.content[0].content]
}

// The module's handlers, each under the door that it asks for, or else under its event's name.
function handlersOf(plugin) {
  const handlers = new Map()
  plugin.register((event, ...rest) => {
    const handler = rest.pop()
    const [filter] = rest
    handlers.set(filter?.door ?? event, handler)
    return { catch: () => {} }
  })
  return handlers
}

// As much of the host's `$` as the module uses for a result.
function services(cwd) {
  return {
    env: { get: async (name) => process.env[name] },
    session: { id: () => "stand-in", cwd: () => cwd, root: () => cwd, info: () => ({}) },
    process: {
      run: async ([program, ...words], { stdin, timeoutMs }) => ({
        stdout: execFileSync(program, words, { input: stdin, timeout: timeoutMs, encoding: "utf8" }),
      }),
    },
    http: {
      fetch: async (url, { method, socketPath, body }) => {
        const call = request({ socketPath, method, path: new URL(url).pathname }).end(body)
        const [response] = await once(call, "response")
        return { ok: response.statusCode === 200, text: await readAll(response) }
      },
    },
  }
}
