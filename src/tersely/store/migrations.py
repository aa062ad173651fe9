"""The schema, as numbered steps: `schema/N/*.sql` takes a store from format N-1 to N. A released step never changes."""

from __future__ import annotations

import re
from importlib.resources import files

FORMAT = 2


def statements(step: int) -> list[str]:
    """Return the statements that lead to format `step`, file by file in the order of their names."""
    folder = files("tersely.store") / "schema" / str(step)
    scripts = sorted(folder.iterdir(), key=lambda script: script.name)
    text = ";".join(script.read_text(encoding="utf-8") for script in scripts)
    without_comments = re.sub(r"--.*", "", text)
    return [statement.strip() for statement in without_comments.split(";") if statement.strip()]
