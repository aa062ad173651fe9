"""Imports follow the layout, and the commands that run after every tool call load nothing slow or Unix-only."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import logs
import pytest
from hosts.samples import shell_payload

import tersely
from tersely.hosts.hooks.events import HOSTS

SOURCE = Path(tersely.__file__).parent
# From the top down. A part may import from its own row and from those below.
LAYERS = (
    "__main__ cli",
    "server",
    "hosts",
    "runs",
    "report",
    "context",
    "skills",
    "session",
    "messages",
    "rules store team",
    "output",
    "models",
    "support",
)
DEPTH = {part: depth for depth, row in enumerate(LAYERS) for part in row.split()}
SLOW = {"typing", "dataclasses", "pathlib", "tomllib", "inspect", "logging", "asyncio", "multiprocessing", "socket"}
UNIX_ONLY = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}


def imports(path):
    """Each module that a file imports, at any depth of its code, and whether it does so on being loaded."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, node in tree.body) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: imports are absolute"
            for alias in node.names:
                name = tersely._HOMES.get(alias.name, alias.name) if node.module == "tersely" else alias.name
                yield f"{node.module}.{name}", node in tree.body


def modules():
    paths = (path for path in sorted(SOURCE.rglob("*.py")) if path != SOURCE / "__init__.py")
    return [(path, path.relative_to(SOURCE).parts[0].removesuffix(".py")) for path in paths]


def test_every_part_has_a_layer():
    assert {part for _, part in modules()} <= set(DEPTH)


def test_no_import_points_upward():
    upward = [
        f"{path.relative_to(SOURCE)} imports {name}"
        for path, part in modules()
        for name, _ in imports(path)
        if name.startswith("tersely.") and name != "tersely.__version__" and DEPTH[name.split(".")[1]] < DEPTH[part]
    ]
    assert not upward


def test_no_module_needs_a_unix_only_one_to_load():
    loaded = {name.partition(".")[0] for path, _ in modules() for name, at_once in imports(path) if at_once}
    assert not loaded & UNIX_ONLY


def loaded_by(arguments, stdin):
    """What the command prints, and the modules that it adds to those of an empty Python."""
    program = """if True:
        import sys
        before = set(sys.modules)
        sys.modules.update(dict.fromkeys(set(sys.argv[1].split()) - before))  # missing, as on Windows
        from tersely.cli import main
        status = main(sys.argv[2:])
        print(*[name for name, module in sys.modules.items() if module and name not in before], file=sys.stderr)
        sys.exit(status)"""
    argv = [sys.executable, "-c", program, " ".join(UNIX_ONLY), *arguments]
    done = subprocess.run(argv, input=stdin.encode(), capture_output=True, check=True)
    return done.stdout.decode(), {name.partition(".")[0] for name in done.stderr.decode().split()}


@pytest.mark.parametrize("path", ["filter", "run", *HOSTS])
def test_the_quick_paths_load_nothing_slow_or_unix_only(path, home, cli):
    home.mkdir()
    (home / "config.toml").write_text('critical = "lines"\n')
    cli("filter", "--command", "pip install a", stdin=logs.pip())  # the first call reads the TOML files
    log = logs.packer() + logs.TRACEBACK  # so that a rule is mined and gated, which loads the most
    if path == "filter":
        printed, loaded = loaded_by(["filter", "--command", "./pack"], log)
    elif path == "run":
        Path("pack.py").write_text(f"print({log!r})")
        printed, loaded = loaded_by(["run", "--", sys.executable, "pack.py"], "")
    else:
        printed, loaded = loaded_by(["hook", path], json.dumps(shell_payload(path, "./pack", log)))
    assert "tersely show" in printed or "tailToolCallRequest" in printed
    assert not loaded & SLOW
    assert loaded - set(sys.stdlib_module_names) == {"tersely", "re2"}
