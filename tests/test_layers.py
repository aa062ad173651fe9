"""Imports follow the layout, and every module loads on every platform."""

import ast
from pathlib import Path

import tersely

SOURCE = Path(tersely.__file__).parent
# From the top down. A folder may import from those after it.
LAYERS = """
    __main__ cli server hosts runs report context skills session catalog messages team rules output store models support
"""
DEPTH = {part: depth for depth, part in enumerate(LAYERS.split())}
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
                name = f"{node.module}.{alias.name}"
                yield tersely._HOMES.get(alias.name, name) if node.module == "tersely" else name, node in tree.body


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


def test_all_sql_is_in_the_store():
    queries = [str(path) for path, part in modules() if part != "store" and "db.execute" in path.read_text("utf-8")]
    assert not queries
