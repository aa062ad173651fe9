"""What an installation consists of in a host: entries in one settings file, and files of our own."""

import json
import os
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from tersely.catalog import host_named
from tersely.catalog.host import Host, InstallSite
from tersely.hosts.setup import launch
from tersely.messages.parts import Json

RULE_KEYS = ("permissions", "allow")
_SKILL = "skills/tersely/SKILL.md"
# An allow rule for our recalls, wherever the program was when it was written.
_OUR_RULE = re.compile(r"(?i)(Bash|PowerShell)\((.*[/ ])?tersely(\.exe)?'? show:\*\)")
_HOOK_LINE = re.compile(r"(?m)^const HOOK = (?P<argv>\[.*\])\s*$")  # of a plugin


@dataclass(frozen=True)
class InstallPlan:
    host: Host
    site: InstallSite
    argv: list[str]  # the command that starts the hook
    settings: Path | None
    hooks: dict[str, Json]  # by event
    rules: list[str]  # entries of `permissions.allow` that allow recalls
    policy: Path | None  # the file that allows recalls, for a host that takes no such entries
    files: dict[Path, str]

    @property
    def scripts(self) -> list[Path]:
        """The plugins among `files`."""
        return [self.site.folder / path for path in self.host.scripts]


def plan_for(name: str, *, project: bool, program: str | None = None) -> InstallPlan:
    """Work out what `init` would put into a host, for the user or for the project in the working folder."""
    host = host_named(name)
    folder = Path(host.project_folder) if project else host.user_folder(os.environ)
    site = InstallSite(
        folder=folder.absolute(),
        for_project=project,
        program=program or launch.program(),
        cwd=Path.cwd(),
        env=os.environ,
    )
    argv = launch.hook_argv(name, site.program, project=project)
    # The text of each file to write, by its path in the host's folder.
    texts = {_SKILL: read_packaged_file("skill.md").replace("{tersely}", site.program)}
    texts |= {path: _build_plugin(parts, argv) for path, parts in host.scripts.items()}
    texts |= host.files(site)
    return InstallPlan(
        host=host,
        site=site,
        argv=argv,
        settings=host.settings_file(site),
        hooks={event: host.hook_entry(event, argv) for event in host.events},
        rules=host.allow_rules(site),
        policy=site.folder / host.policy_file if host.policy_file in texts else None,
        files={site.folder / path: text for path, text in texts.items()},
    )


def is_our_rule(rule: object) -> bool:
    """Return whether an entry of `permissions.allow` is one that `init` writes."""
    return isinstance(rule, str) and bool(_OUR_RULE.fullmatch(rule))


def read_packaged_file(name: str) -> str:
    """Return the text of a file in `files/`."""
    return (files(__package__) / "files" / name).read_text(encoding="utf-8")


def _build_plugin(parts: tuple[str, ...], argv: list[str]) -> str:
    """Concatenate a plugin's source files and fill in the hook's command.

    It has to be one file, because a host would load a second one as another plugin.
    """
    joined = "\n".join(read_packaged_file(part) for part in parts)
    return joined.replace("const HOOK = []", f"const HOOK = {json.dumps(argv)}", 1)


def argv_in(script: str) -> list[str]:
    """Return the hook command in a plugin's source, or [] if that line is missing or damaged."""
    line = _HOOK_LINE.search(script)
    if not line:
        return []
    try:
        return [str(word) for word in json.loads(line["argv"])]
    except ValueError:
        return []
