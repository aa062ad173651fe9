"""The file changes that `init` and `uninstall` make. All are worked out before the first is written."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tersely.catalog.host import SIGNATURE, Registered
from tersely.hosts.setup.launch import starts_hook
from tersely.hosts.setup.plan import RULE_KEYS, Plan, is_our_rule
from tersely.messages.parts import Json, strings
from tersely.support import jsontext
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

    @property
    def verb(self) -> str:
        if self.new is None:
            return "remove"
        return "create" if self.old is None else "change"


def installing(plan: Plan, *, allow: bool = True) -> list[Change]:
    """The changes that put tersely in, or bring an earlier installation up to date."""
    changes = []
    for path, text in plan.files.items():
        old = read(path)
        if old and SIGNATURE not in old:
            raise HostError(f"{path} is not tersely's own; move it away and try again")
        declined = path == plan.policy and not allow
        changes.append(Change(path, old, None if declined else text))
    if plan.settings:
        old = read(plan.settings)
        backup = backup_path(plan.settings)
        before = read(backup) if registered(plan) else old  # the settings as they were without us
        changes.append(Change(backup, read(backup), before, backup=True))
        changes.append(Change(plan.settings, old, _added(plan, old, before, allow=allow)))
    return [change for change in changes if change.old != change.new]


def uninstalling(plan: Plan) -> list[Change]:
    """The changes that take out what any release of `init` put in."""
    changes = [Change(path, read(path), None) for path in plan.files if SIGNATURE in (read(path) or "")]
    if not plan.settings:
        return changes
    old = read(plan.settings)
    backup = backup_path(plan.settings)
    before = read(backup)
    if old and (registered(plan) or changes):
        restored = _restored(plan, old, before)
        if restored != old:
            changes.insert(0, Change(plan.settings, old, restored))
    if before is not None:
        changes.append(Change(backup, before, None, backup=True))
    return changes


def _restored(plan: Plan, text: str, before: str | None) -> str | None:
    """The settings without us: `before`, byte for byte, if nobody else has changed them since."""
    cleaned = _removed(plan, text, before)
    if cleaned == text:
        return text
    installed = _added(plan, before, before, allow=any(map(is_our_rule, rules(plan, text))))
    return before if cleaned == _removed(plan, installed, before) else cleaned


def registered(plan: Plan) -> list[Registered]:
    """Our hooks in the plan's settings file."""
    return list(_our_hooks(plan, read(plan.settings) if plan.settings else None))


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


def _parse(plan: Plan, text: str | None) -> Json:
    try:
        data = jsontext.parse(_or_empty(text), comments=plan.host.settings_have_comments)
    except (ValueError, RecursionError) as error:
        raise HostError(f"{plan.settings} is not valid JSON, so it was left alone: {error}") from None
    lists = [("hooks", event) for event in plan.hooks]
    if plan.rules:
        lists.append(RULE_KEYS)
    for section, name in lists:
        if not isinstance(data.get(section, {}), dict) or not isinstance(data.get(section, {}).get(name, []), list):
            raise HostError(f"{plan.settings} was left alone: {section}.{name} must be a list inside an object")
    return data


def _or_empty(text: str | None) -> str:
    return text if text and text.strip("\ufeff \t\r\n") else _EMPTY


def _our_hooks(plan: Plan, text: str | None) -> Iterator[Registered]:
    for event, groups in _parse(plan, text).get("hooks", {}).items():
        for index, group in enumerate(_as_list(groups)):
            entries = _as_list(group.get("hooks")) if isinstance(group, dict) else []
            for place, entry in enumerate(entries):
                if isinstance(entry, dict) and starts_hook("\n".join(strings(entry)), plan.host.name):
                    yield Registered(event, index, place, entry, alone=len(entries) == 1)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def rules(plan: Plan, text: str | None) -> list[object]:
    """All the allow rules in the settings."""
    section, name = RULE_KEYS
    return list(_parse(plan, text).get(section, {}).get(name, [])) if plan.rules else []


def _added(plan: Plan, old: str | None, before: str | None, *, allow: bool) -> str:
    text = _or_empty(old)
    hooks = list(_our_hooks(plan, text))
    # Entries that are right stay where they are, because Codex ties the user's approval to their position.
    if len(hooks) != len(plan.hooks) or {hook.event: hook.entry for hook in hooks} != plan.hooks:
        text = _without_hooks(plan, text)
        for event, entry in plan.hooks.items():
            text = jsontext.append(text, ("hooks", event), {"hooks": [entry]})
    wanted = plan.rules if allow else []
    text = _without_rules(plan, text, spared=[*rules(plan, before), *wanted])
    for rule in wanted:
        if rule not in rules(plan, text):
            text = jsontext.append(text, RULE_KEYS, rule)
    return text


def _removed(plan: Plan, text: str, before: str | None) -> str:
    return _without_hooks(plan, _without_rules(plan, text, spared=rules(plan, before)))


def _without_hooks(plan: Plan, text: str) -> str:
    for hook in reversed(list(_our_hooks(plan, text))):
        group = ("hooks", hook.event, hook.group)
        text = jsontext.remove(text, group if hook.alone else (*group, "hooks", hook.place))
    return text


def _without_rules(plan: Plan, text: str, *, spared: list[object]) -> str:
    for index, rule in reversed(list(enumerate(rules(plan, text)))):
        if is_our_rule(rule) and rule not in spared:
            text = jsontext.remove(text, (*RULE_KEYS, index))
    return text


def apply(changes: list[Change], plan: Plan) -> None:
    for change in changes:
        if change.old is not None and not os.access(change.path, os.W_OK):
            raise HostError(f"{change.path} is read-only, so nothing was changed")
    for change in changes:
        if change.new is None:
            _delete(change.path, plan.site.folder)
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
