"""Reads tables back from their text alone, as a model would. It shares no code with the writer."""

import re

CLOCK = re.compile(r"\d\d:\d\d:\d\d(?:[.,]\d+)?Z?")
_HOLE = re.compile(r"\{\}|\{([^{}…]*)…([^{}… ]*)(?: by (-?\d+)s?)?\}")


def expanded(text: list[str]) -> list[str]:
    """The lines that a text with tables stands for. A clock that shrank to a range reads as its first time."""
    lines: list[str] = []
    templates: dict[str, str] = {}
    lettered = False
    for line in text:
        if found := re.fullmatch(r"\[(\d+) times: (.*)\]", line):
            lines += [found[2]] * int(found[1])
        elif found := re.fullmatch(r"\[(\d+) lines of the form: (.*)\]", line):
            templates = {"": found[2]}
            lettered = False
            if "{}" not in found[2]:
                lines += [_filled(found[2], [], row) for row in range(int(found[1]))]
        elif re.fullmatch(r"\[\d+ lines of these forms:\]", line):
            templates = {}
            lettered = True
        elif lettered and (found := re.fullmatch(r"\[([A-Z]): (.*)\]", line)):
            templates[found[1]] = found[2]
        elif templates and line.startswith("» "):
            for row in line[2:].split("; "):
                values = row.split(" ")
                lines.append(_filled(templates[values.pop(0) if lettered else ""], values, 0))
        else:
            lines.append(line)
    return lines


def _filled(template: str, values: list[str], row: int) -> str:
    def fill(hole: re.Match[str]) -> str:
        if hole[0] == "{}":
            return values.pop(0)
        first, last, step = hole.groups()
        if first.isdecimal():
            direction = 1 if int(last) > int(first) else -1
            return str(int(first) + row * int(step or direction)).zfill(len(first) if first[0] == "0" else 0)
        if elapsed := re.fullmatch(r"(\d+)m(\d+)s", first):
            minutes, seconds = divmod(int(elapsed[1]) * 60 + int(elapsed[2]) + row * int(step), 60)
            return f"{minutes}m{seconds:02}s"
        return first

    line = _HOLE.sub(fill, template)
    assert not values
    return line
