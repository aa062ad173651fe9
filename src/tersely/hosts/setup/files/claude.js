// Written by `tersely init`. A hook can't replace a failing command's result, so this hands it to `tersely hook claude`.
const HOOK = []

const commands = new Map()

export function register(on) {
  on("tool.call", { tool: "Bash" }, ($, call, next) => {
    commands.set(call.tool_use_id, call.command)
    return next(call)
  })

  on("session.append", { door: "tool-result" }, async ($, row, next) => {
    const blocks = [...row.message.content]
    for (const [index, block] of blocks.entries()) {
      const command = commands.get(block.tool_use_id)
      // A refusal is an error too, but has no exit code.
      if (!commands.delete(block.tool_use_id) || !block.is_error || !/^Exit code \d+\n/.test(block.content)) continue
      try {
        const where = { session_id: await $.session.id(), cwd: await $.session.cwd(), project: await $.session.root() }
        const call = { agent_id: row.agentId, tool_name: "Bash", tool_input: { command }, error: block.content }
        const stdin = JSON.stringify({ hook_event_name: "ShellFailure", ...where, ...call })
        const { output } = JSON.parse((await $.process.run(HOOK, { stdin })).stdout)
        if (output) blocks[index] = { ...block, content: output }
      } catch {} // no reply: the original stays
    }
    return next({ ...row, message: { ...row.message, content: blocks } })
  })
}
