// Stands in for pi: loads the extension, and gives it one failed command.
async function passThrough(plugin, { command, output, cwd }) {
  const handlers = new Map()
  plugin.default({ on: (name, handler) => handlers.set(name, handler) })

  const sessionManager = { getSessionId: () => "stand-in", getSessionFile: () => undefined }
  const result = {
    toolCallId: "sample",
    toolName: "bash",
    input: { command },
    content: [{ type: "text", text: `${output}\n\nCommand exited with code 1` }],
    isError: true,
  }
  const changed = await handlers.get("tool_result")(result, { cwd, sessionManager })
  return [(changed ?? result).content[0].text]
}
