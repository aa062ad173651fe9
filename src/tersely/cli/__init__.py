"""The `tersely` command: its streams and its exit status."""

import os
import sys

from tersely.hosts.client import hook
from tersely.support.errors import TerselyError

# What a shell reports for a process that died of these signals.
_SIGINT_STATUS = 130
_SIGPIPE_STATUS = 141


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status.

    With no `argv`, the arguments are read from `sys.argv`, and we may replace standard output and exit the process.
    """
    if argv is not None:
        return _run(argv, owns_process=False)
    status = _run(sys.argv[1:], owns_process=True)
    if _has_late_work():
        os._exit(status)  # skip Python's teardown, which aborts if a thread is inside RE2; the output is flushed
    return status


def _has_late_work() -> bool:
    """Return whether a job that ran out of time is still running in a thread."""
    jobs = sys.modules.get("tersely.hosts.jobs")  # if nothing has imported it, no job was started
    return jobs is not None and bool(jobs.late_threads)


def _run(words: list[str], owns_process: bool) -> int:
    """Run the command, and turn each expected error into a message and a status."""
    is_hook_event = len(words) > 1 and words[0] == "hook" and not words[1].startswith("-")
    if is_hook_event:
        return hook(*words[1:])

    # Imported here, since a hook runs after every tool call and needs neither.
    from tersely.cli.commands import run_command
    from tersely.cli.descriptors import set_up_streams

    try:
        set_up_streams(replace_stdout=owns_process)
        status = run_command(words)
        sys.stdout.flush()
        return status
    except TerselyError as error:
        print(f"tersely: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return _SIGPIPE_STATUS
    except OSError as error:
        print(f"tersely: {error}", file=sys.stderr)
        return TerselyError.exit_status
    except KeyboardInterrupt:
        return _SIGINT_STATUS
