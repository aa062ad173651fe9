"""pi, through an extension."""

from pathlib import Path
from typing import ClassVar

from tersely.catalog.host import Env, user_home
from tersely.catalog.plugins import PluginHost


class Pi(PluginHost):
    name = "pi"
    title = "pi"
    tested = ("1.12.0",)
    project_folder = ".pi"
    hook_file = "extensions/tersely.js"
    scripts: ClassVar = {hook_file: ("node.js", "link.js", "pi.js")}

    def user_folder(self, env: Env) -> Path:
        return Path(env.get("PI_CODING_AGENT_DIR") or user_home(env) / ".pi" / "agent")


HOST = Pi()
