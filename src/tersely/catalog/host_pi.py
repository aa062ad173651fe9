"""pi, through an extension."""

from pathlib import Path
from typing import ClassVar

from tersely.catalog.facts import Ageing, Env, Instructions, Reach, Transcripts, UserFolder
from tersely.catalog.plugins import PluginHost


class Pi(PluginHost):
    name = "pi"
    title = "pi"
    tested = ("1.12.0",)
    folder = UserFolder(".pi/agent", "PI_CODING_AGENT_DIR")
    project_folder = ".pi"
    hook_file = "extensions/tersely.js"
    scripts: ClassVar = {hook_file: ("node.js", "link.js", "pi.js")}
    instructions = Instructions(names=("AGENTS.md", "CLAUDE.md"), skill_folders=(".agents/skills",))
    transcripts = Transcripts("pi", ("**/*.jsonl",))
    reach = Reach(Ageing.ANY_CALL, prompt_tokens=1_300)

    def transcript_folder(self, env: Env) -> Path:
        return Path(env.get("PI_CODING_AGENT_SESSION_DIR") or self.user_folder(env) / "sessions")


HOST = Pi()
