"""What an installation consists of in a host: entries in one settings file, and files of our own."""

import json
import os
import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from tersely.catalog import host_named
from tersely.catalog.host import Host, Site
from tersely.hosts.setup import launch
from tersely.messages.parts import Json

RULE_KEYS = ("permissions", "allow")
_SKILL = "skills/tersely/SKILL.md"
# An allow rule for our recalls, wherever the program was when it was written.
_OUR_RULE = re.compile(r"(?i)(Bash|PowerShell)\((.*[/ ])?tersely(\.exe)?'? show:\*\)")


@dataclass(frozen=True)
class Plan:
    host: Host
    site: Site
    argv: list[str]  # of the hook
    settings: Path | None
    hooks: dict[str, Json]  # by event
    rules: list[str]  # that allow recalls, in the settings
    policy: Path | None  # or the one of `files` that does
    files: dict[Path, str]


def plan_for(name: str, *, project: bool, program: str | None = None) -> Plan:
    host = host_named(name)
    folder = Path(host.project_folder) if project else host.user_folder(os.environ)
    site = Site(folder.absolute(), project, program or launch.program(), Path.cwd(), os.environ)
    argv = launch.hook_argv(name, site.program, project=project)
    texts = {_SKILL: _shipped("skill.md").replace("{tersely}", site.program)}
    texts |= {path: _script(parts, argv) for path, parts in host.scripts.items()}
    texts |= host.files(site)
    return Plan(
        host=host,
        site=site,
        argv=argv,
        settings=host.settings_file(site),
        hooks={event: host.entry(event, argv) for event in host.events},
        rules=host.allow_rules(site),
        policy=site.folder / host.policy_file if host.policy_file in texts else None,
        files={site.folder / path: text for path, text in texts.items()},
    )


def is_our_rule(rule: object) -> bool:
    return isinstance(rule, str) and bool(_OUR_RULE.fullmatch(rule))


def _shipped(name: str) -> str:
    return (files(__package__) / "files" / name).read_text(encoding="utf-8")


def _script(parts: tuple[str, ...], argv: list[str]) -> str:
    """One file, since a host would take a second for another plugin."""
    return "\n".join(map(_shipped, parts)).replace("const HOOK = []", f"const HOOK = {json.dumps(argv)}", 1)


def argv_in(script: str) -> list[str]:
    """The command that one of our scripts starts."""
    found = re.search(r"(?m)^const HOOK = (\[.*\])\s*$", script)
    try:
        return [str(word) for word in json.loads(found[1])] if found else []
    except ValueError:
        return []
