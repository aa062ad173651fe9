"""The pure pass on the results of any tool, and the pointers that it reports."""

import json
import random
import re

import logs
import pytest

from tersely.messages.table import TABLE
from tersely.output import markers
from tersely.output.compress import Arrival, compress
from tersely.output.context import Context, Entry, Pointer, Role
from tersely.output.source import Source

KINDS = TABLE.kinds
LINES = logs.source(60).splitlines()


def numbered(lines, form="{:6}\t{}"):
    return "".join(form.format(n, line) + "\n" for n, line in enumerate(lines, 1))


def see(context, key, text, kind=KINDS["read"], span=None):
    result = compress(Arrival(text, Source(kind, f"{kind.name} /app/a.py", "/app/a.py", span), key), context)
    context.add(Entry.from_dict(json.loads(json.dumps(result.entry("123456").as_dict()))))
    return result


@pytest.mark.parametrize("form", ["{:6}\t{}", "{}: {}", "{:05}| {}", "{:6} {}"])
def test_a_read_points_to_what_the_agent_wrote(form):
    context = Context([Entry.written("w", "\n".join(LINES), "/app/a.py")])
    result = see(context, "r", numbered(LINES, form))
    assert result.text("123456").splitlines()[1:] == ["[lines 2-120 as in what you wrote to a.py; tersely show 123456]"]
    assert result.pointers == [Pointer("w", Role.WRITTEN, 1, 120, 1)]


def test_lines_that_have_moved_are_given_both_numbers():
    context = Context()
    see(context, "a", numbered(LINES))
    text = see(context, "b", numbered(["import os", "import sys", *LINES])).text("123456")
    assert "3\tdef total_0(items):\n[lines 4-122 as in the earlier read of a.py, from line 2;" in text


def test_lines_with_arrows_keep_their_padding_and_point_only_to_the_same_numbers():
    context = Context()
    assert not see(context, "a", numbered(LINES, "{:6}→{}")).changed
    assert "[lines 2-120 as in" in see(context, "b", numbered(LINES, "{:6}→{}")).text("123456")
    assert not see(context, "c", numbered(["import os", *LINES], "{:6}→{}")).changed


def test_a_short_range_arrives_whole():
    context = Context()
    see(context, "a", numbered(LINES))
    assert not see(context, "b", numbered(LINES[:30], "{}\t{}"), span=30).changed


def test_a_pointer_through_another_names_both_and_needs_both():
    context = Context()
    see(context, "a", numbered(LINES))
    see(context, "b", numbered(LINES))
    assert {pointer.source for pointer in see(context, "c", numbered(LINES)).pointers} == {"a", "b"}
    context.drop(["a"])
    assert not see(context, "d", numbered(LINES)).pointers


def test_the_pass_changes_nothing_that_it_is_given():
    context = Context([Entry.written("w", "\n".join(LINES), "a.py")])
    arrival = Arrival(numbered(LINES), Source(KINDS["read"], "Read a.py", "a.py"), "r")
    assert compress(arrival, context).text("1") == compress(arrival, context).text("1")
    assert len(context.entries) == 1


def test_an_edits_echo_claims_no_removal():
    context = Context()
    see(context, "a", numbered(LINES), KINDS["edit"])
    assert "here:" not in see(context, "b", numbered(LINES[:70]), KINDS["edit"]).text("123456")


def test_a_folder_that_was_read_is_a_listing():
    paths = "".join(f"/app/a.py/data/part{n}.csv\n" for n in range(9))
    assert "/app/a.py/data/: part0.csv part1.csv" in see(Context(), "a", "Two levels of it:\n" + paths).text()


def test_hits_and_their_context_stand_under_their_file_even_if_its_path_is_spelt_two_ways():
    hits = "/srv/shop/src/cart.py-4-a = 1\nsrc/cart.py:5:total = 2\n--\n/srv/shop/src/cart.py-8-b = 3\n"
    result = compress(Arrival(hits, Source(KINDS["search"], "Grep total")))
    assert result.text() == "/srv/shop/src/cart.py:\n4-a = 1\n5:total = 2\n--\n8-b = 3\n"


@pytest.mark.parametrize("indent", [2, 4, "\t"])
def test_another_tools_json_loses_only_its_indentation(indent):
    value = [{"id": n, "note": "error: two  spaces", "tags": ["a", "b"], "price": 1.50, "no": {}} for n in range(30)]
    document = json.dumps(value, indent=indent)
    text = compress(Arrival(document, Source(KINDS["other"], "mcp__shop__orders"))).text()
    assert json.loads(text) == value
    assert len(text) < 0.9 * len(document)


def edited(rng, lines):
    lines = lines.copy()
    for _ in range(rng.randint(0, 4)):
        at = rng.randrange(len(lines))
        new = [f"    extra_{rng.getrandbits(20)} = build()" for _ in range(rng.randint(0, 6))]
        lines[at : at + rng.randint(0, 5)] = rng.choice([new, [""], lines[at // 2 : at // 2 + 12]])
    return lines


def test_a_reader_rebuilds_each_read_from_its_text_and_the_reads_before_it():
    pointed = 0
    for seed in range(40):
        rng = random.Random(seed)
        context = Context()
        reads = {}
        lines = LINES
        for key in "abcd":
            result = see(context, key, numbered(lines))
            assert rebuilt(result.text("123456"), list(reads.values())) == lines, seed
            for pointer in result.pointers:
                there = reads[pointer.source][pointer.source_start :][: pointer.end - pointer.start]
                assert lines[pointer.start : pointer.end] == there, seed
            pointed += bool(result.pointers)
            reads[key] = lines
            lines = edited(rng, lines)
    assert pointed > 100


def rebuilt(text, earlier):
    """Follow each marker as an agent would: to the latest read that has the line above it."""
    lines = []
    source = None
    for line in text.splitlines():
        if found := re.match(r"\[lines (\d+)-(\d+) as (above|there|in )(?:.*from line (\d+))?", line):
            first, last, where, moved = found.groups()
            assert int(first) == len(lines) + 1
            if where != "there":
                source = lines if where == "above" else next(read for read in reversed(earlier) if lines[-1] in read)
            start = int(moved or first) - 1
            lines += source[start : start + int(last) - int(first) + 1]
        elif not line.startswith("["):
            lines.append(line.partition("\t")[2])
    return lines


def test_our_markers_are_recognised_in_what_an_agent_writes():
    context = Context()
    see(context, "a", numbered(LINES))
    text = see(context, "b", numbered(LINES[:40] + LINES[43:])).text("123456")
    ours = [line for line in text.splitlines() if line.startswith("[")]
    assert len(ours) == 3
    for marker in [*ours, markers.aged("Read a.py", "tersely", "123456")]:
        assert markers.has_marker(f"def f():\n    {marker}\n")
    assert not markers.has_marker("[tool.ruff]\nx = [lines, 3]\nSee `[+3 lines as above]` in the docs.\n")
