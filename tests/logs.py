"""Output in the shape of real tools', at any length."""

import re

TRACEBACK = """\
Traceback (most recent call last):
  File "app/main.py", line 12, in <module>
    total = add(prices)
            ^^^^^^^^^^^
ValueError: could not convert string to float: 'n/a'
"""


def pip(count=30, stem="package"):
    names = [f"{stem}{n}" for n in range(count)]
    lines = [f"Collecting {name}\n  Downloading {name}-1.0-py3-none-any.whl (12 kB)\n" for name in names]
    return "".join(lines) + "Successfully installed app-1.0\n"


def source(count=40, stem="total"):
    return "".join(f"def {stem}_{n}(items):\n    return sum(items) * {n} + offset_{n}\n" for n in range(count))


def packer(count=60, tag="a"):
    """A tool that no bundled rule knows, with two kinds of activity."""
    lines = []
    for n in range(count):
        lines.append(f"Packing asset {n}/{count} sprite-{tag}{n}.png\n")
        if n % 6 == 0:
            lines.append(f"Indexing shard shard_{tag}{n}x\n")
    return "".join(lines) + "Bundle ready\n"


def table(count=300, seed=1):
    return "".join(f"region{n} {(n * 7919 + seed) % 1000} {(n * seed) % 97 / 7:.3f}\n" for n in range(count))


def marker_id(text):
    return re.search(r"tersely show (\d+)\]", text)[1]
