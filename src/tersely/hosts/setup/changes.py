"""The file changes that `init` and `uninstall` make. All are worked out before the first is written."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tersely.catalog.host import SIGNATURE, InstallSite, RegisteredHook
from tersely.hosts.setup.launch import starts_hook
from tersely.hosts.setup.plan import RULE_KEYS, InstallPlan, is_our_rule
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
        """What the change does to the file, for `init` to print."""
        if self.new is None:
            return "remove"
        return "create" if self.old is None else "change"


def changes_to_install(plan: InstallPlan, *, allow: bool = True) -> list[Change]:
    """Return the changes that put tersely in, or bring an earlier installation up to date.

    `allow` adds the allow rules. The settings come first, since hooks are safe without a plugin but not the reverse.
    """
    changes = [*_changes_to_settings(plan, allow=allow), *_changes_to_our_files(plan, allow=allow)]
    return [change for change in changes if change.old != change.new]


def _changes_to_our_files(plan: InstallPlan, *, allow: bool) -> list[Change]:
    """Return a change for each file of tersely's own. Raise HostError if a file of the user's is in the way."""
    changes = []
    for path, text in plan.files.items():
        old = read(path)
        if old and SIGNATURE not in old:
            raise HostError(f"{path} is not tersely's own; move it away and try again")
        declined = path == plan.policy and not allow
        new = None if declined else text  # None deletes the file, or leaves it absent
        changes.append(Change(path, old, new))
    return changes


def _changes_to_settings(plan: InstallPlan, *, allow: bool) -> list[Change]:
    """Return the changes that back up the host's settings and then register tersely in them."""
    if not plan.settings:
        return []
    current = read(plan.settings)
    backup = backup_path(plan.settings)
    # `original` is the settings before the first `init`. A second `init` must not overwrite that backup.
    original = read(backup) if registered_hooks(plan) else current
    return [
        Change(backup, read(backup), original, backup=True),
        Change(plan.settings, current, _with_tersely(plan, current, original, allow=allow)),
    ]


def changes_to_uninstall(plan: InstallPlan) -> list[Change]:
    """Return the changes that take out what any release of `init` put in."""
    our_files = [path for path in plan.files if SIGNATURE in (read(path) or "")]
    changes = [Change(path, read(path), None) for path in our_files]
    if not plan.settings:
        return changes
    current = read(plan.settings)
    backup = backup_path(plan.settings)
    original = read(backup)
    if current and (registered_hooks(plan) or our_files):  # tersely is installed here
        restored = _restore_settings(plan, current, original)
        if restored != current:
            changes.insert(0, Change(plan.settings, current, restored))  # unregister before deleting any file
    if original is not None:
        changes.append(Change(backup, original, None, backup=True))
    return changes


def _restore_settings(plan: InstallPlan, current: str, original: str | None) -> str | None:
    """Return the settings' text with tersely removed, or None if the file is to be deleted.

    If nobody else has edited the file since `init`, that is `original`, the text from before, byte for byte.
    """
    cleaned = _without_tersely(plan, current, original)
    if cleaned == current:
        return current
    # To detect the user's edits, replay the install on the original and compare both without tersely's entries.
    has_our_rule = any(is_our_rule(rule) for rule in allow_rules_in(plan, current))
    as_installed = _with_tersely(plan, original, original, allow=has_our_rule)
    is_untouched = cleaned == _without_tersely(plan, as_installed, original)
    return original if is_untouched else cleaned


def registered_hooks(plan: InstallPlan) -> list[RegisteredHook]:
    """Return tersely's hooks in the plan's settings file."""
    return _tersely_hooks_in(plan, read(plan.settings)) if plan.settings else []


def backup_path(settings: Path) -> Path:
    """Return the path of a settings file's backup. It is in tersely's private folder, since settings may hold keys."""
    name = hashlib.sha256(os.fsencode(settings.resolve())).hexdigest()[:12]
    return Path(Settings().home, "backups", f"{name}-{settings.name}")


def read(path: Path) -> str | None:
    """Return the exact text of a file, or None if there is none."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise HostError(f"{path} is not UTF-8 text, so it was left alone; save it as UTF-8") from None


def _parse(plan: InstallPlan, text: str | None) -> Json:
    """Parse the settings. Raise HostError if they aren't JSON, or if a key that tersely appends to is not a list."""
    try:
        data = jsontext.parse(_or_empty_object(text), comments=plan.host.settings_have_comments)
    except (ValueError, RecursionError) as error:
        raise HostError(f"{plan.settings} is not valid JSON, so it was left alone: {error}") from None
    our_lists = [("hooks", event) for event in plan.hooks]
    if plan.rules:
        our_lists.append(RULE_KEYS)
    for section, name in our_lists:
        parent = data.get(section, {})
        if not isinstance(parent, dict) or not isinstance(parent.get(name, []), list):
            raise HostError(f"{plan.settings} was left alone: {section}.{name} must be a list inside an object")
    return data


def _or_empty_object(text: str | None) -> str:
    """Return the text of the settings, or an empty object in place of a missing or blank file."""
    is_blank = not (text or "").strip("\ufeff \t\r\n")
    return _EMPTY if text is None or is_blank else text


def _tersely_hooks_in(plan: InstallPlan, text: str | None) -> list[RegisteredHook]:
    """Return tersely's hooks in the text of a settings file."""
    hooks: list[RegisteredHook] = []
    for event, groups in _parse(plan, text).get("hooks", {}).items():
        hooks += _hooks_for(event, groups)
    return [hook for hook in hooks if _is_tersely_hook(hook, plan.host.name)]


def _is_tersely_hook(hook: RegisteredHook, host_name: str) -> bool:
    """Return whether a hook's command or arguments start tersely for this host."""
    entry_text = "\n".join(strings(hook.entry))
    return starts_hook(entry_text, host_name)


def _hooks_for(event: str, groups: object) -> Iterator[RegisteredHook]:
    """Yield every hook, tersely's or not, in one event's groups. Malformed entries are skipped."""
    for index, group in enumerate(_as_list(groups)):
        entries = _as_list(group.get("hooks")) if isinstance(group, dict) else []
        for position, entry in enumerate(entries):
            if isinstance(entry, dict):
                yield RegisteredHook(event, index, position, entry, is_alone_in_group=len(entries) == 1)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def allow_rules_in(plan: InstallPlan, text: str | None) -> list[object]:
    """Return all entries of `permissions.allow` in the settings, or [] if this host gets no allow rules."""
    if not plan.rules:
        return []
    section, name = RULE_KEYS
    return list(_parse(plan, text).get(section, {}).get(name, []))


def _with_tersely(plan: InstallPlan, current: str | None, original: str | None, *, allow: bool) -> str:
    """Return the `current` settings with the plan's hooks added, and its allow rules too if `allow`.

    Allow rules from an earlier `init` are removed, unless they are in `original`, the user's settings before tersely.
    """
    text = _with_hooks(plan, _or_empty_object(current))
    wanted = plan.rules if allow else []
    text = _without_rules(plan, text, keep=[*allow_rules_in(plan, original), *wanted])
    for rule in wanted:
        if rule not in allow_rules_in(plan, text):
            text = jsontext.append(text, RULE_KEYS, rule)
    return text


def _with_hooks(plan: InstallPlan, text: str) -> str:
    """Return the settings with the plan's hooks, which replace any earlier tersely hooks."""
    present = _tersely_hooks_in(plan, text)
    entries = {hook.event: hook.entry for hook in present}
    if len(present) == len(plan.hooks) and entries == plan.hooks:
        return text  # they must not move, because Codex ties the user's approval to their position
    text = _without_hooks(plan, text)
    for event, entry in plan.hooks.items():
        text = jsontext.append(text, ("hooks", event), {"hooks": [entry]})
    return text


def _without_tersely(plan: InstallPlan, text: str, original: str | None) -> str:
    """Return the settings without tersely's hooks and allow rules. Rules that were in `original` are kept."""
    text = _without_rules(plan, text, keep=allow_rules_in(plan, original))
    return _without_hooks(plan, text)


def _without_hooks(plan: InstallPlan, text: str) -> str:
    """Return the settings without tersely's hooks. A group that held only such a hook is removed too."""
    for hook in reversed(_tersely_hooks_in(plan, text)):  # from the end, so that the positions hold
        group_path = ("hooks", hook.event, hook.group)
        entry_path = (*group_path, "hooks", hook.position)
        text = jsontext.remove(text, group_path if hook.is_alone_in_group else entry_path)
    return text


def _without_rules(plan: InstallPlan, text: str, *, keep: list[object]) -> str:
    """Return the settings without tersely's allow rules, except those in `keep`."""
    numbered = list(enumerate(allow_rules_in(plan, text)))
    for index, rule in reversed(numbered):  # from the end, so that the positions hold
        if is_our_rule(rule) and rule not in keep:
            text = jsontext.remove(text, (*RULE_KEYS, index))
    return text


def apply(changes: list[Change], plan: InstallPlan) -> None:
    """Make the changes, or none of them if one of the files or folders is read-only."""
    for change in changes:
        _check_writable(change)
    for change in changes:
        if change.new is None:
            change.path.unlink()
            _remove_empty_folders_above(change.path, plan.site)
        elif change.backup:
            write_private_file(change.path, change.new)
        else:
            change.path.resolve().parent.mkdir(parents=True, exist_ok=True)
            write_atomic(change.path, change.new)


def _check_writable(change: Change) -> None:
    """Raise HostError if the change's file or its folder is read-only."""
    if change.old is not None and not os.access(change.path, os.W_OK):
        raise HostError(f"{change.path} is read-only, so nothing was changed")
    folder = change.path.resolve().parent
    if not can_write_in(folder):
        raise HostError(f"{folder} can't be written, so nothing was changed")


def can_write_in(folder: Path) -> bool:
    """Return whether we may write in a folder, or make it if it doesn't exist yet."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _remove_empty_folders_above(path: Path, site: InstallSite) -> None:
    """Remove the empty folders above a deleted file, within the site.

    The user's folder itself stays: the host may need it, and `init` finds the host by it.
    """
    folders = [folder for folder in path.parents if site.folder in folder.parents]
    if site.for_project:
        folders.append(site.folder)
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()  # only if it is empty


def write_private_file(path: Path, text: str) -> None:
    """Write a file that only the user can read, creating tersely's home and the file's folder if needed."""
    for folder in Path(Settings().home), path.parent:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    write_atomic(path, text, private=True)
