// Stands in for OpenCode 1 and 2: loads the plugin as each does, and gives it one failed command.
async function passThrough(plugin, sample) {
  return [await throughVersion1(plugin.default, sample), await throughVersion2(plugin.default, sample)]
}

async function throughVersion1(plugin, { command, output, cwd }) {
  const hooks = await plugin.server({ directory: cwd })
  const call = { sessionID: "version-1", callID: "sample", tool: "bash", args: { command } }
  const result = { output, metadata: { exit: 1 } }
  await hooks["tool.execute.after"](call, result)
  return result.output
}

async function throughVersion2(plugin, { command, output, cwd }) {
  const hooks = new Map()
  const hook = (name, handler) => hooks.set(name, handler)
  const host = { location: { directory: cwd }, tool: { hook }, session: { hook }, event: { subscribe: () => [] } }
  await plugin.setup(host)

  const call = { sessionID: "version-2", id: "sample", tool: "shell", input: { command } }
  await hooks.get("execute.before")(call)
  const result = { content: [{ type: "text", text: output }], metadata: { exit: 1 } }
  const event = { ...call, status: "completed", result }
  await hooks.get("execute.after")(event)
  return event.result.content[0].text
}
