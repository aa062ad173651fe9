"""The bundled rules, as files. A store keeps a copy, because a hook has no time to parse TOML."""

from __future__ import annotations

import os
import zlib
from functools import cache

from tersely.rules.schema import Rule, checked

_FOLDER = os.path.join(os.path.dirname(__file__), "bundled")


def stamp() -> str:
    """Changes whenever the files do."""
    files = sorted((file.name, (info := file.stat()).st_size, info.st_mtime_ns) for file in os.scandir(_FOLDER))
    return str(zlib.crc32(repr(files).encode()))


@cache
def bundled_rules() -> tuple[Rule, ...]:
    import tomllib

    rules: list[Rule] = []
    for name in sorted(os.listdir(_FOLDER)):
        with open(os.path.join(_FOLDER, name), "rb") as file:
            rules += (checked(fields, name).changed(origin="bundled") for fields in tomllib.load(file)["rule"])
    return tuple(rules)
