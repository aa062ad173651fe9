"""One function for each parser. It takes any bytes, and raises only where a promise is broken.

Call them in a scratch working folder, with a scratch home and TERSELY_RESIDENT=0.
"""

import contextlib
import json
import re
import tempfile
from pathlib import Path

from tersely import Session, TerselyError, update_skill, zip_skill
from tersely.catalog import HOSTS
from tersely.hosts import client
from tersely.rules import curation
from tersely.rules.files import read_rules, write_rules
from tersely.rules.pool import Pool
from tersely.rules.schema import Rule
from tersely.runs import read_runs
from tersely.skills import audit_skill
from tersely.store import Store
from tersely.support.tokens import count

STEP, FIELD = "\x1e", "\x1f"
_SAMPLE = "".join(f"Collecting part{n}\n  Downloading part{n}.whl\n" for n in range(20)) + "error: no disk\nDone\n"
_PATHS = ("cwd", "project", "persistedOutputPath", "outputPath", "file_path", "filePath")


def terminal(data: bytes) -> None:
    """Steps of `command FIELD flags FIELD output`. Flags: a digit is the exit code; b, p, r and k are below."""
    with contextlib.closing(Store(None)) as store:
        session, seen, original = Session(store=store, key="fuzz"), None, ""
        for step in data.decode(errors="surrogateescape").split(STEP)[:6]:
            command, flags, output = [*step.split(FIELD, 2), "", ""][:3]
            code = next((int(flag) for flag in flags if flag in "012"), None)
            baseline = output[: len(output) // 2] if "b" in flags else None  # the host would cut it
            after = seen if "p" in flags and seen and seen.program != "tersely" else None  # a further piece
            seen = session.observe(command, output, code, baseline=baseline, after=after)
            original = original + output if after else output
            if session.fault:
                raise session.fault
            if seen.program == "tersely":  # the answer to `tersely show`
                continue
            assert len(seen.text) <= len(output), "the output grew"
            assert seen.text.count("\0") == output.count("\0"), "a marker has no id"
            assert not seen.dropped or f"tersely show {seen.id}" in seen.text, "an omission has no marker"
            assert "".join(part.original for part in store.originals.parts(seen.id)) == original
            if baseline is None and "error" not in command.lower() and "@" not in data.decode(errors="replace"):
                for line in re.findall(r"(?m)^error: [a-z ]+[a-z]$", output):
                    assert line in seen.text, f"{line!r} was lost"
            if "r" in flags:
                assert session.recall(seen.id) == original, "the recall is not exact"
            if "k" in flags:  # the next step comes in another process
                session.suspend()
        session.close()
        if session.fault:
            raise session.fault


def runs(data: bytes) -> None:
    """A recorded run in any format."""
    path = _write("run.jsonl", data)
    with contextlib.suppress(TerselyError):
        for run in read_runs([path]):
            assert all(type(text) is str for text in (run.id, run.task))
            for step in run.steps:
                assert all(type(text) is str for text in (step.call.name, step.text))
                assert step.exit_code is None or type(step.exit_code) is int


def rules(data: bytes) -> None:
    """A file of rules. What is accepted must run, spare an error, and survive an export."""
    try:
        accepted = [rule for rule in read_rules(_write("rules.toml", data)) if isinstance(rule, Rule)]
    except TerselyError:
        return
    if not accepted:
        return
    for form in "toml", "json":
        again = read_rules(_write("exported", write_rules(accepted, form).encode()))
        assert [rule.definition() for rule in again] == [rule.definition() for rule in accepted]
    with contextlib.closing(Store(None)) as store, Session(store=store) as session:
        for rule in accepted:
            curation.import_rule(Pool(store), rule)
        seen = session.observe(f"{[*accepted[0].programs, 'pip'][0]} install", _SAMPLE, 0)
        assert "error: no disk\n" in seen.text
        assert session.recall(seen.id) == _SAMPLE
    if session.fault:
        raise session.fault


def hook(data: bytes) -> None:
    """One payload, given to every host's hook. The reply is nothing or one JSON object."""
    chats = Path("gemini/chats").absolute()
    chats.mkdir(parents=True, exist_ok=True)
    done = {"payload": {"type": "item_completed", "item": {"id": "call", "exit_code": 0}}}
    transcript = _write(chats / "session.jsonl", json.dumps(done).encode() + b"\n")
    # The hook reads and writes the files that a payload names, so it is given only ours.
    places = dict.fromkeys(_PATHS, str(_write("saved.txt", _SAMPLE.encode()))) | {"cwd": str(Path.cwd())}
    places |= {"transcript_path": str(transcript), "session_id": "fuzz", "tool_use_id": "call"}

    def confine(table: dict) -> dict:
        return {key: places.get(key, value) if isinstance(value, str) else value for key, value in table.items()}

    with contextlib.suppress(ValueError, RecursionError):
        data = json.dumps(json.loads(data.decode("utf-8-sig", "replace"), object_hook=confine)).encode()
    for host in HOSTS:
        assert isinstance(json.loads(client.ask("hook", [host], data) or "{}"), dict)
    for replacement in chats.parent.glob("tersely-*"):
        replacement.unlink()


def skill(data: bytes) -> None:
    """A skill, and after STEP a patch to it."""
    text, _, patch = data.decode(errors="replace").partition(STEP)
    try:
        zipped = zip_skill(text).text
    except TerselyError:
        return
    assert zipped == text or count(zipped) < count(text), "the skill grew"
    assert not audit_skill(text, zipped), "the audit finds a loss"
    if patch:
        with tempfile.TemporaryDirectory() as folder:
            path = _write(Path(folder, "SKILL.md"), text.encode())
            try:
                update_skill(path, patch, home=Path(folder, "home"))
            except TerselyError:
                assert path.read_bytes() == text.encode(), "a refused update changed the file"


def _write(name: str | Path, data: bytes) -> Path:
    path = Path(name).absolute()
    path.write_bytes(data)
    return path


TARGETS = {target.__name__: target for target in (terminal, runs, rules, hook, skill)}
