"""The agent's tools. Their names, arguments and limits are those of common coding agents."""

from typing import Any

from sandbox import Done, Sandbox

DESCRIPTIONS = """\
Bash {command}: run a shell command in /work. There is no network.
Read {file_path, offset?, limit?}: a file's lines, numbered; 2000 at most.
Grep {pattern, path?}: search files for a regular expression.
Edit {file_path, old_string, new_string}: replace text that occurs exactly once.
Write {file_path, content}: create or overwrite a file."""
_SHOWN_CHARS = 30_000
_READ_LINES = 2000


def use(sandbox: Sandbox, name: str, arguments: dict[str, Any]) -> Done:
    tools = {"Bash": _bash, "Read": _read, "Grep": _grep, "Edit": _edit, "Write": _write}
    try:
        return tools[name](sandbox, **arguments)
    except (KeyError, TypeError, ValueError):
        return Done(f"No such tool, or wrong arguments. The tools are:\n{DESCRIPTIONS}", 1)


def _cut(text: str) -> str:
    if len(text) <= _SHOWN_CHARS:
        return text
    half = _SHOWN_CHARS // 2
    return f"{text[:half]}\n\n... [{len(text) - _SHOWN_CHARS} characters truncated] ...\n\n{text[-half:]}"


def _bash(sandbox: Sandbox, command: str) -> Done:
    done = sandbox.shell(command)
    text = _cut(done.output.rstrip("\n"))
    return Done(f"Exit code {done.status}\n{text}" if done.status else text or "(no output)", done.status)


def _read(sandbox: Sandbox, file_path: str, offset: int = 1, limit: int = _READ_LINES) -> Done:
    done = sandbox.run("cat", "--", file_path)
    if done.status:
        return done
    first = max(int(offset), 1)
    lines = done.output.removesuffix("\n").split("\n")[first - 1 :][: min(int(limit), _READ_LINES)]
    return Done("\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first)), 0)


def _grep(sandbox: Sandbox, pattern: str, path: str = ".") -> Done:
    done = sandbox.run("rg", "--line-number", "--no-heading", "--sort=path", "-e", pattern, "--", path)
    return Done("No matches found", 0) if done.status == 1 else Done(_cut(done.output.rstrip("\n")), done.status)


def _edit(sandbox: Sandbox, file_path: str, old_string: str, new_string: str) -> Done:
    done = sandbox.run("cat", "--", file_path)
    if done.status:
        return done
    if (found := done.output.count(old_string)) != 1:
        return Done(f"old_string occurs {found} times in the file; it has to occur once.", 1)
    return _write(sandbox, file_path, done.output.replace(old_string, new_string))


def _write(sandbox: Sandbox, file_path: str, content: str) -> Done:
    done = sandbox.run("sh", "-c", 'mkdir -p -- "$(dirname -- "$0")" && cat >"$0"', file_path, stdin=content)
    return done if done.status else Done(f"The file {file_path} has been updated.", 0)
