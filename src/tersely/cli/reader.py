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
    try:
        output = os.fstat(descriptor)
        if os.isatty(descriptor) or stat.S_ISSOCK(output.st_mode):
            return Reader.AGENT
        if sys.platform == "win32" or not stat.S_ISFIFO(output.st_mode):
            return Reader.UNKNOWN
        has_proc = os.path.isdir("/proc/self/fd")
        in_pipeline = _is_broken(descriptor) or (_another_reads(output) if has_proc else has_siblings())
    except (OSError, subprocess.SubprocessError):
        return Reader.UNKNOWN
    return Reader.PROGRAM if in_pipeline else Reader.AGENT


def _is_broken(descriptor: int) -> bool:
    if not hasattr(select, "poll"):  # some builds for macOS
        return False
    poll = select.poll()
    poll.register(descriptor, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _another_reads(pipe: os.stat_result) -> bool:
    """Whether a process of our session that did not start us holds the pipe's reading end."""
    others = {int(name) for name in os.listdir("/proc") if name.isdecimal()} - _ancestors()
    session = os.getsid(0)
    for pid in others:
        try:
            if os.getsid(pid) == session and _reads(pid, pipe):
                return True
        except OSError:  # it has ended, or is another user's
            continue
    return False


def _reads(pid: int, pipe: os.stat_result) -> bool:
    for name in os.listdir(f"/proc/{pid}/fd"):
        link = f"/proc/{pid}/fd/{name}"
        with contextlib.suppress(FileNotFoundError):
            is_reading_end = os.lstat(link).st_mode & stat.S_IRUSR
            if is_reading_end and os.readlink(link) == f"pipe:[{pipe.st_ino}]":
                return True
    return False


def _ancestors() -> set[int]:
    """This process, and those that started it."""
    found = set()
    pid = os.getpid()
    while pid:
        found.add(pid)
        with open(f"/proc/{pid}/stat", "rb") as file:
            after_name = file.read().rpartition(b")")[2]
        pid = int(after_name.split()[1])
    return found


def has_siblings() -> bool:
    """With no /proc: whether our process group holds more than us and our ancestors, as a pipeline's does."""
    argv = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
    listing = subprocess.run(argv, capture_output=True, check=True, timeout=1, start_new_session=True).stdout
    rows = [[int(number) for number in line.split()] for line in listing.splitlines()]
    parents = {pid: parent for pid, parent, _ in rows}
    group = {pid for pid, _, leader in rows if leader == os.getpgrp()}
    pid = os.getpid()
    while pid in parents:
        group.discard(pid)
        pid = parents.pop(pid)
    return bool(group)
