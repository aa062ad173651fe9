"""OpenCode 1 and 2. One plugin serves both."""

from pathlib import Path
from typing import ClassVar

from tersely.catalog.host import Env, user_home
from tersely.catalog.plugins import PluginHost


class OpenCode(PluginHost):
    name = "opencode"
    title = "OpenCode"
    tested = ("1.19.5", "2.2.5")
    project_folder = ".opencode"
    hook_file = "plugins/tersely.js"
    scripts: ClassVar = {hook_file: ("node.js", "link.js", "opencode.js")}

    def user_folder(self, env: Env) -> Path:
        return Path(env.get("XDG_CONFIG_HOME") or user_home(env) / ".config", "opencode")


HOST = OpenCode()
