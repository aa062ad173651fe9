"""The file changes that `init` and `uninstall` make. All are worked out before the first is written."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from tersely.catalog.host import SIGNATURE, InstallSite, RegisteredHook
from tersely.hosts.setup import settings_text
from tersely.hosts.setup.plan import InstallPlan
from tersely.support.errors import HostError
from tersely.support.files import write_atomic
from tersely.support.settings import Settings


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
        Change(plan.settings, current, settings_text.with_tersely(plan, current, original, allow=allow)),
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
        restored = settings_text.restored(plan, current, original)
        if restored != current:
            changes.insert(0, Change(plan.settings, current, restored))  # unregister before deleting any file
    if original is not None:
        changes.append(Change(backup, original, None, backup=True))
    return changes


def registered_hooks(plan: InstallPlan) -> list[RegisteredHook]:
    """Return tersely's hooks in the plan's settings file."""
    return settings_text.tersely_hooks_in(plan, read(plan.settings)) if plan.settings else []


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
