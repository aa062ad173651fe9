"""Whether a folder is on this machine's own disk. SQLite's write-ahead log needs memory that all its users share."""

from __future__ import annotations

from pathlib import Path

import psutil

# Any other kind of file system may be another machine's.
_LOCAL = {
    "apfs",
    "bcachefs",
    "btrfs",
    "ext2",
    "ext3",
    "ext4",
    "f2fs",
    "hfs",
    "ntfs",
    "overlay",
    "refs",
    "tmpfs",
    "xfs",
    "zfs",
}


def is_local(folder: str) -> bool:
    """Return whether the nearest mount above the folder is of a kind that is known to be local."""
    path = Path(folder).resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not mounts:
        return False
    # Of two mounts at one place, the later one hides the earlier.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return nearest.fstype.lower() in _LOCAL and "remote" not in nearest.opts.split(",")
