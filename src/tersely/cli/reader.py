"""Who reads our standard output: the agent, or another program that may pass on only a part of it."""

import contextlib
import enum
import os
import select
import stat
import subprocess
import sys


class Reader(enum.Enum):
    AGENT = enum.auto()  # a terminal, or a pipe or socket of the host that started us
    PROGRAM = enum.auto()  # the next stage of a pipeline
    UNKNOWN = enum.auto()  # such as a file: a host that captures into one looks just like `> log`


def find_reader(descriptor: int = 1) -> Reader:
    """Return who reads what we write to the descriptor, which is standard output by default."""
    try:
        output = os.fstat(descriptor)
        if os.isatty(descriptor) or stat.S_ISSOCK(output.st_mode):
            return Reader.AGENT
        if sys.platform == "win32" or not stat.S_ISFIFO(output.st_mode):
            return Reader.UNKNOWN
        return Reader.PROGRAM if _is_in_pipeline(descriptor, output) else Reader.AGENT
    except (OSError, subprocess.SubprocessError):
        return Reader.UNKNOWN


def _is_in_pipeline(descriptor: int, pipe: os.stat_result) -> bool:
    """Return whether the descriptor's pipe leads to another stage of a shell's pipeline."""
    if _is_broken(descriptor):  # that stage has ended already, as `head` does
        return True
    if os.path.isdir("/proc/self/fd"):
        return _has_other_reader(pipe)
    return has_siblings()


def _is_broken(descriptor: int) -> bool:
    """Return whether the pipe's reading end is closed."""
    if not hasattr(select, "poll"):  # some builds for macOS
        return False
    poll = select.poll()
    poll.register(descriptor, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _has_other_reader(pipe: os.stat_result) -> bool:
    """Return whether a process in our session, other than us and our ancestors, can read from the pipe."""
    others = {int(name) for name in os.listdir("/proc") if name.isdecimal()} - _self_and_ancestors()
    session = os.getsid(0)
    for pid in others:
        try:
            if os.getsid(pid) == session and _holds_reading_end(pid, pipe):
                return True
        except OSError:  # it has ended, or is another user's
            continue
    return False


def _holds_reading_end(pid: int, pipe: os.stat_result) -> bool:
    """Return whether the process `pid` has the pipe open for reading."""
    for name in os.listdir(f"/proc/{pid}/fd"):
        link = f"/proc/{pid}/fd/{name}"
        with contextlib.suppress(FileNotFoundError):
            is_reading_end = os.lstat(link).st_mode & stat.S_IRUSR  # the link's mode shows how the file was opened
            if is_reading_end and os.readlink(link) == f"pipe:[{pipe.st_ino}]":
                return True
    return False


def _self_and_ancestors() -> set[int]:
    """Return the ids of this process, its parent, that one's parent and so on."""
    found = set()
    pid = os.getpid()
    while pid:
        found.add(pid)
        pid = _parent_of(pid)
    return found


def _parent_of(pid: int) -> int:
    """Return the id of a process's parent, or 0 if it has none."""
    with open(f"/proc/{pid}/stat", "rb") as file:  # "PID (NAME) STATE PARENT …", where the name may hold anything
        _, _, after_name = file.read().rpartition(b")")
    _state, parent, *_ = after_name.split()
    return int(parent)


def has_siblings() -> bool:
    """Return whether our process group has others than us and our ancestors, as it does in a pipeline.

    This asks `ps`, for systems that have no /proc.
    """
    argv = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
    listing = subprocess.run(argv, capture_output=True, check=True, timeout=1, start_new_session=True).stdout
    parents = {}
    group = set()
    for line in listing.splitlines():
        pid, parent, group_id = map(int, line.split())
        parents[pid] = parent
        if group_id == os.getpgrp():
            group.add(pid)

    pid = os.getpid()
    while pid in parents:  # take ourselves and our ancestors out of the group
        group.discard(pid)
        pid = parents.pop(pid)  # popping ends the loop even at a process that is its own parent
    return bool(group)
