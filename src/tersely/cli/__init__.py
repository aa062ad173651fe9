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

    # Imported here, since a hook runs after every tool call and needs none of them.
    from tersely.cli.commands import run_command
    from tersely.cli.descriptors import flush_or_discard_stdout, set_up_streams
    from tersely.cli.errors import print_error

    try:
        set_up_streams(replace_stdout=owns_process)
        status = run_command(words)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        return _SIGPIPE_STATUS
    except (TerselyError, OSError) as error:
        return print_error(error)
    except KeyboardInterrupt:
        return _SIGINT_STATUS
    finally:
        flush_or_discard_stdout()
