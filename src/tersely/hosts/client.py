"""The tiny client behind every hook, `run` and `filter`.

It hands a job to the resident, which it starts if need be. Failing that it does the job itself, through the same code.
If neither is done in time there is no reply, and the caller keeps the original. This module alone is tuned for
start-up: what only the rare paths need is imported there.
"""

import marshal
import os
import sys
import time

from tersely.hosts.address import Address, Place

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
            if reply == b"{}":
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
    """The reply to a job of `hosts/jobs.py`, or None if there is none in time."""
    if len(body) > MAX_BODY:
        return None
    place = Place(home_folder())
    message = _header_line(place, arguments, dict(os.environ)) + body
    deadline = time.monotonic() + allowance(len(body), patient="--patient" in arguments)
    try:
        return _call_resident(place, route, message, deadline)
    except TimeoutError:
        _dismiss_if_frozen(place)
        return None
    except OSError:
        from tersely.hosts.jobs import do_alone

    return do_alone(route, message, place.home, deadline)


def allowance(size: int, *, patient: bool = False) -> float:
    """The seconds that a job of `size` bytes may take."""
    seconds = max(_wait_seconds(), _PATIENT_SECONDS) if patient else _wait_seconds()
    return seconds + size * _SECONDS_PER_BYTE


def _address_for_plugin(arguments: list[str]) -> bytes:
    """Tell a plugin the resident's socket, and the head to put before each payload. `{}` says to run the command."""
    import json

    place = Place(home_folder())
    try:
        _call_resident(place, "status", b"", time.monotonic() + _wait_seconds())
        address = Address.read(place.address_file)
    except TimeoutError:
        _dismiss_if_frozen(place)
        return b"{}"
    except OSError:
        return b"{}"
    if address.is_port:
        return b"{}"
    # A host may log what its plugins send, so the head holds only our settings and the names of folders.
    env = {name: value for name, value in os.environ.items() if _is_setting(name)}
    head = _header_line(place, arguments, env).decode()
    return json.dumps({"socket": address.where, "head": head}).encode()


def _is_setting(name: str) -> bool:
    """Whether a variable is one of our settings, other than a key, or names a folder."""
    if name.startswith("TERSELY_"):
        return not name.endswith("_KEY")
    return name.endswith(("HOME", "_DIR", "USERPROFILE"))


def home_folder() -> str:
    """The folder that holds tersely's state."""
    return os.path.abspath(os.path.expanduser(os.environ.get("TERSELY_HOME") or "~/.tersely"))


def _wait_seconds() -> float:
    """The seconds for which a client waits for a short job: TERSELY_WAIT, or else the default."""
    given = os.environ.get("TERSELY_WAIT", "")
    is_number = given.replace(".", "", 1).isdecimal()
    return float(given) if is_number else _WAIT_SECONDS


def _header_line(place: Place, arguments: list[str], env: dict[str, str]) -> bytes:
    """The line before a job's body, which says who is asking.

    Both ends are one installation, so `marshal` will do, and it needs no import.
    """
    env["TERSELY_HOME"] = place.home
    fields = {"identity": place.identity, "arguments": arguments, "cwd": os.getcwd(), "env": env}
    return marshal.dumps(fields).hex().encode() + b"\n"


def _call_resident(place: Place, route: str, message: bytes, deadline: float) -> bytes:
    """Send a message to the resident, which is started if none listens, and return its reply."""
    if os.environ.get("TERSELY_RESIDENT") == "0":
        raise ConnectionRefusedError("the resident is switched off")
    try:
        return Address.read(place.address_file).call(route, message, deadline - time.monotonic())
    except (FileNotFoundError, ConnectionRefusedError):
        _start_resident(place)
    return Address.read(place.address_file).call(route, message, deadline - time.monotonic())


def _start_resident(place: Place) -> None:
    """Start a resident unless another client has just done so, and give it a moment to come up."""
    place.make_folder()
    if _claim_start(place):
        from tersely.support.detached import start_detached

        env = {name: value for name, value in os.environ.items() if not name.startswith("TERSELY_")}
        # Without the limit, glibc keeps a pool of memory for each thread.
        start_detached("tersely.server.resident", place.home, env=env, MALLOC_ARENA_MAX="2")
    patience = min(_wait_seconds() * _START_SHARE, _RESTART_SECONDS / 2)
    while _is_newer(place.claim_file, patience):  # the resident removes it when it listens
        time.sleep(0.01)


def _is_newer(path: str, seconds: float) -> bool:
    """Whether a file exists and was written less than this long ago."""
    age = _file_age(path)
    return age is not None and age < seconds


def _claim_start(place: Place) -> bool:
    """Take the right to start the resident. False if another client has lately taken it."""
    try:
        age = _file_age(place.claim_file) or 0
        if age > _RESTART_SECONDS:  # left by a start that failed
            os.unlink(place.claim_file)
        os.close(os.open(place.claim_file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def _file_age(path: str) -> float | None:
    """The seconds since a file was written, or None if there is none."""
    try:
        return abs(time.time() - os.path.getmtime(path))  # the clock may have been set back
    except FileNotFoundError:
        return None


def _dismiss_if_frozen(place: Place) -> None:
    """Take the address from a resident that answers nothing at all, so that the next client starts another."""
    try:
        try:
            Address.read(place.address_file).call("status", b"", _PROBE_SECONDS)
        except TimeoutError:
            os.unlink(place.address_file)
    except OSError:
        return
