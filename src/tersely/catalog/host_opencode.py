"""OpenCode 1 and 2. One plugin serves both."""

from pathlib import Path
from typing import ClassVar

from tersely.catalog.facts import Ageing, Env, Instructions, Reach, Transcripts, UserFolder
from tersely.catalog.plugins import PluginHost

_DATA = UserFolder(".local/share", "XDG_DATA_HOME", subfolder="opencode")


class OpenCode(PluginHost):
    name = "opencode"
    title = "OpenCode"
    tested = ("1.19.5", "2.2.5")
    folder = UserFolder(".config", "XDG_CONFIG_HOME", subfolder="opencode")
    project_folder = ".opencode"
    hook_file = "plugins/tersely.js"
    scripts: ClassVar = {hook_file: ("node.js", "link.js", "opencode.js")}
    instructions = Instructions(
        names=("AGENTS.md", "CLAUDE.md"),
        loads_nested=True,
        skill_folders=(".agents/skills", ".claude/skills"),
        traces=("opencode.json", "opencode.jsonc"),
    )
    transcripts = Transcripts("OpenCode", ("opencode*.db",))
    reach = Reach(Ageing.ANY_CALL, prompt_tokens=6_700)

    def transcript_folder(self, env: Env) -> Path:
        return _DATA.path(env)


HOST = OpenCode()
