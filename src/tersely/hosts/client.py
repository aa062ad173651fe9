"""The tiny client behind every hook, `run` and `filter`.

It hands a job to the resident, which it starts if need be. Failing that it does the job itself, through the same code.
If neither is done in time there is no reply, and the caller keeps the original. This module alone is tuned for
start-up: what only the rare paths need is imported there.
"""

import marshal
import os
import sys
import time

from tersely.hosts.address import Address, ResidentFiles

MAX_BODY = 128 * 2**20
_WAIT_SECONDS = 1.6  # leaves room, within two seconds, for starting Python and for the probe
_PATIENT_SECONDS = 10.0  # for a whole history
_SECONDS_PER_BYTE = 1e-6
_PROBE_SECONDS = 0.15
_START_SHARE = 0.6  # of the wait, for a resident that is starting
_RESTART_SECONDS = 30  # between tries, where a resident can't start


def hook(host: str, *options: str) -> int:
    """`tersely hook HOST`: one event on standard input, and at most one reply on standard output.

    Whatever goes wrong, it prints nothing and returns 0, so that the host keeps its own result.
    """
    try:
        if "--address" in options:
            others = [option for option in options if option != "--address"]
            reply = _address_for_plugin([host, *others])
        else:
            reply = ask("hook", [host, *options], sys.stdin.buffer.read()) or b"{}"
            if reply == b"{}":  # nothing to change
                return 0
            if reply.startswith(b"tersely: "):  # the command is misspelt
                print(reply.decode(), file=sys.stderr, flush=True)
                return 1  # hosts take 2 to mean "hide the result"
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(reply)
    except Exception:
        return 0
    return 0


def ask(route: str, arguments: list[str], body: bytes) -> bytes | None:
    """Have the resident do a job (see hosts/jobs.py), or else do it here. Return None if there is no reply in time."""
    if len(body) > MAX_BODY:
        return None
    files = ResidentFiles(home_folder())
    message = _header_line(files, arguments, dict(os.environ)) + body
    deadline = time.monotonic() + time_limit(len(body), patient="--patient" in arguments)
    try:
        return _call_resident(files, route, message, deadline)
    except TimeoutError:
        _remove_address_if_frozen(files)
        return None
    except OSError:  # there is no resident, so do the job in this process
        from tersely.hosts.jobs import do_alone

    return do_alone(route, message, files.home, deadline)


def time_limit(size: int, *, patient: bool = False) -> float:
    """Return the time limit in seconds for a job of `size` bytes. `patient` is for a whole history."""
    seconds = max(_wait_seconds(), _PATIENT_SECONDS) if patient else _wait_seconds()
    return seconds + size * _SECONDS_PER_BYTE


def _address_for_plugin(arguments: list[str]) -> bytes:
    """Return, as JSON, the resident's socket and the header line that a plugin must put before each payload.

    Return `{}` if there is no socket to use. The plugin then runs the hook command for each event.
    """
    import json

    files = ResidentFiles(home_folder())
    try:
        _call_resident(files, "status", b"", time.monotonic() + _wait_seconds())  # starts one if none is running
        address = Address.read(files.address_file)
    except TimeoutError:
        _remove_address_if_frozen(files)
        return b"{}"
    except OSError:
        return b"{}"
    if address.is_port:  # plugins can use only a Unix socket
        return b"{}"
    # A host may log what its plugins send, so the head holds only our settings and the names of folders.
    env = {name: value for name, value in os.environ.items() if _is_safe_to_share(name)}
    head = _header_line(files, arguments, env).decode()
    return json.dumps({"socket": address.where, "head": head}).encode()


def _is_safe_to_share(name: str) -> bool:
    """Return whether an environment variable is a tersely setting other than an API key, or a folder's path."""
    if name.startswith("TERSELY_"):
        return not name.endswith("_KEY")
    return name.endswith(("HOME", "_DIR", "USERPROFILE"))


def home_folder() -> str:
    """Return the folder that holds tersely's state."""
    return os.path.abspath(os.path.expanduser(os.environ.get("TERSELY_HOME") or "~/.tersely"))


def _wait_seconds() -> float:
    """Return the seconds for which a client waits for a short job: TERSELY_WAIT, or else the default."""
    given = os.environ.get("TERSELY_WAIT", "")
    is_number = given.replace(".", "", 1).isdecimal()
    return float(given) if is_number else _WAIT_SECONDS


def _header_line(files: ResidentFiles, arguments: list[str], env: dict[str, str]) -> bytes:
    """Build the line that precedes a job's body: the client's identity, arguments, folder and environment.

    Both ends are the same installation, so `marshal` is safe to use, and importing it costs nothing.
    """
    env["TERSELY_HOME"] = files.home
    fields = {"identity": files.identity, "arguments": arguments, "cwd": os.getcwd(), "env": env}
    return marshal.dumps(fields).hex().encode() + b"\n"


def _call_resident(files: ResidentFiles, route: str, message: bytes, deadline: float) -> bytes:
    """Send a message to the resident, which is started if none listens, and return its reply."""
    if os.environ.get("TERSELY_RESIDENT") == "0":
        raise ConnectionRefusedError("the resident is switched off")
    try:
        return Address.read(files.address_file).call(route, message, deadline - time.monotonic())
    except (FileNotFoundError, ConnectionRefusedError):
        _start_resident(files)
    return Address.read(files.address_file).call(route, message, deadline - time.monotonic())


def _start_resident(files: ResidentFiles) -> None:
    """Start a resident unless another client has just done so, and give it a moment to come up."""
    files.make_folder()
    if _claim_start(files):
        from tersely.support.detached import start_detached

        env = {name: value for name, value in os.environ.items() if not name.startswith("TERSELY_")}
        # Without the limit, glibc keeps a pool of memory for each thread.
        start_detached("tersely.server.resident", files.home, env=env, MALLOC_ARENA_MAX="2")
    # The claim's age is the clock, so that clients don't each wait afresh for a resident that failed to start.
    wait_seconds = min(_wait_seconds() * _START_SHARE, _RESTART_SECONDS / 2)
    while _is_younger_than(files.claim_file, wait_seconds):  # the resident removes the file once it listens
        time.sleep(0.01)


def _is_younger_than(path: str, seconds: float) -> bool:
    """Return whether a file exists and was written less than this long ago."""
    age = _file_age(path)
    return age is not None and age < seconds


def _claim_start(files: ResidentFiles) -> bool:
    """Create the claim file, which gives the right to start the resident. Return False if another client has it."""
    try:
        age = _file_age(files.claim_file) or 0
        if age > _RESTART_SECONDS:  # left by a start that failed
            os.unlink(files.claim_file)
        # O_EXCL lets only one of several clients create the file.
        os.close(os.open(files.claim_file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def _file_age(path: str) -> float | None:
    """Return the seconds since a file was written, or None if there is none."""
    try:
        return abs(time.time() - os.path.getmtime(path))  # the clock may have been set back
    except FileNotFoundError:
        return None


def _remove_address_if_frozen(files: ResidentFiles) -> None:
    """Delete the address file of an unresponsive resident, so that the next client starts a new one."""
    try:
        if _is_frozen(files):
            os.unlink(files.address_file)
    except OSError:  # the resident or its address is already gone
        return


def _is_frozen(files: ResidentFiles) -> bool:
    """Return whether the resident fails to answer even a status request in time."""
    try:
        Address.read(files.address_file).call("status", b"", _PROBE_SECONDS)
    except TimeoutError:
        return True
    return False
