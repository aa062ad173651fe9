"""The file changes that `init` and `uninstall` make. All are worked out before the first is written."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tersely.hosts.hooks import jsontext
from tersely.hosts.hooks.jsontext import Keys
from tersely.hosts.setup.plan import RULE_KEYS, SIGNATURE, Plan
from tersely.support.errors import HostError
from tersely.support.files import write_atomic
from tersely.support.settings import Settings

_EMPTY = "{}\n"


@dataclass
class Change:
    path: Path
    old: str | None  # None where there is no file
    new: str | None
    backup: bool = False


def installing(plan: Plan, *, allow: bool = True) -> list[Change]:
    changes = []
    for path, text in plan.files.items():
        if (old := read(path)) and SIGNATURE not in old:
            raise HostError(f"{path} is not tersely's own; move it away and try again")
        changes.append(Change(path, old, text if allow or path != plan.policy else None))
    if plan.settings:
        old, backup = read(plan.settings), backup_path(plan.settings)
        before = read(backup) if registered(plan) else old
        changes.append(Change(backup, read(backup), before, backup=True))
        changes.append(Change(plan.settings, old, _added(plan, old, before, allow=allow)))
    return [change for change in changes if change.old != change.new]


def uninstalling(plan: Plan) -> list[Change]:
    changes = [Change(path, text, None) for path in plan.files if SIGNATURE in (text := read(path) or "")]
    if plan.settings:
        old, backup = read(plan.settings), backup_path(plan.settings)
        before = read(backup)
        if old and (registered(plan) or changes) and (new := _removed(plan, old, before)) != old:
            installed = _added(plan, before, before, allow=any(map(plan.is_our_rule, rules(plan, old))))
            untouched = new == _removed(plan, installed, before)  # by anyone else, since `init`
            changes.insert(0, Change(plan.settings, old, before if untouched else new))
        if before is not None:
            changes.append(Change(backup, before, None, backup=True))
    return changes


def registered(plan: Plan) -> dict[str, list[dict[str, Any]]]:
    """Our hooks in the plan's settings file, by event."""
    return _by_event(plan, read(plan.settings) if plan.settings else None)


def _by_event(plan: Plan, text: str | None) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {}
    for keys, hook in our_hooks(plan, parse(plan, text)):
        found.setdefault(str(keys[1]), []).append(hook)
    return found


def backup_path(settings: Path) -> Path:
    """Settings may hold keys, so the copy goes into our owner-only folder, never into a project."""
    name = hashlib.sha256(os.fsencode(settings.resolve())).hexdigest()[:12]
    return Path(Settings().home, "backups", f"{name}-{settings.name}")


def read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise HostError(f"{path} is not UTF-8 text, so it was left alone; save it as UTF-8") from None


def parse(plan: Plan, text: str | None) -> dict[str, Any]:
    try:
        data = jsontext.parse(_or_empty(text), comments=plan.host == "gemini")
    except (ValueError, RecursionError) as error:
        raise HostError(f"{plan.settings} is not valid JSON, so it was left alone: {error}") from None
    for section, name in [("hooks", event) for event in plan.hooks] + [RULE_KEYS] * bool(plan.rule):
        if not isinstance(data.get(section, {}), dict) or not isinstance(data.get(section, {}).get(name, []), list):
            raise HostError(f"{plan.settings} was left alone: {section}.{name} must be a list inside an object")
    return data


def _or_empty(text: str | None) -> str:
    return text if text and text.strip("\ufeff \t\r\n") else _EMPTY


def our_hooks(plan: Plan, data: dict[str, Any]) -> Iterator[tuple[Keys, dict[str, Any]]]:
    for event, groups in data.get("hooks", {}).items():
        for index, group in enumerate(groups if isinstance(groups, list) else []):
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for place, hook in enumerate(hooks if isinstance(hooks, list) else []):
                if plan.is_our_hook(hook):
                    alone = isinstance(hooks, list) and len(hooks) == 1
                    yield (("hooks", event, index) if alone else ("hooks", event, index, "hooks", place)), hook


def rules(plan: Plan, text: str | None) -> list[object]:
    return list(parse(plan, text).get(RULE_KEYS[0], {}).get(RULE_KEYS[1], [])) if plan.rule else []


def _added(plan: Plan, old: str | None, before: str | None, *, allow: bool) -> str:
    text = _or_empty(old)
    # Entries that are right stay where they are, because Codex ties the user's approval to their position.
    if _by_event(plan, text) != {event: [hook] for event, hook in plan.hooks.items()}:
        text = _without_hooks(plan, text)
        for event, hook in plan.hooks.items():
            text = jsontext.append(text, ("hooks", event), {"hooks": [hook]})
    wanted = [plan.rule] if allow and plan.rule else []
    text = _without_rules(plan, text, rules(plan, before) + wanted)
    return jsontext.append(text, RULE_KEYS, plan.rule) if wanted and plan.rule not in rules(plan, text) else text


def _removed(plan: Plan, text: str, before: str | None) -> str:
    return _without_hooks(plan, _without_rules(plan, text, rules(plan, before)))


def _without_hooks(plan: Plan, text: str) -> str:
    for keys, _ in reversed(list(our_hooks(plan, parse(plan, text)))):
        text = jsontext.remove(text, keys)
    return text


def _without_rules(plan: Plan, text: str, spared: list[object]) -> str:
    for index, rule in reversed(list(enumerate(rules(plan, text)))):
        if plan.is_our_rule(rule) and rule not in spared:
            text = jsontext.remove(text, (*RULE_KEYS, index))
    return text


def apply(changes: list[Change], plan: Plan) -> None:
    for change in changes:
        if change.old is not None and not os.access(change.path, os.W_OK):
            raise HostError(f"{change.path} is read-only, so nothing was changed")
    for change in changes:
        if change.new is None:
            _delete(change.path, plan.folder)
        elif change.backup:
            write_at_home(change.path, change.new)
        else:
            change.path.resolve().parent.mkdir(parents=True, exist_ok=True)
            write_atomic(change.path, change.new)


def _delete(path: Path, top: Path) -> None:
    path.unlink()
    for folder in path.parents:
        if folder.is_relative_to(top):
            with contextlib.suppress(OSError):
                folder.rmdir()  # only if it is empty


def write_at_home(path: Path, text: str) -> None:
    for folder in Path(Settings().home), path.parent:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    write_atomic(path, text, private=True)
