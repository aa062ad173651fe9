"""The bundled rules on the output of real tools."""

from collections import Counter
from contextlib import closing
from functools import cache

import pytest
from rules.recordings import EITHER, GOES, STAYS, examples_in, files_in

from tersely.output.compress import Arrival, compress
from tersely.output.source import Source
from tersely.rules.schema import validate
from tersely.rules.shipped import bundled_rules
from tersely.rules.task import TaskRules
from tersely.store import Store
from tersely.support.settings import Settings

FILES = files_in("examples")
EXAMPLES = [example for path in FILES for example in examples_in(path)]
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.place)


class Judged:
    """What the rules make of an output, before the pass asks whether a marker pays."""

    def __init__(self, command, output, exit_code):
        self.left = Counter()
        self.excused = Counter()  # lines that no rule may take
        self.fired = set()
        self.asked = False
        with closing(Store(None)) as store:
            self._rules = TaskRules(store, Settings(evolve="off"), key="test", project="/shop")
            compress(Arrival(output, Source.shell(command), exit_code=exit_code), choose=self._choose)

    def _choose(self, sheet, segment):
        self.asked = True
        going = self._rules.apply(sheet, segment)
        self.fired |= {verdict.rule for verdict in going.values()}
        for i in sheet.remaining_lines(segment):
            if i not in going and (line := sheet.lines[i].rstrip()):
                self.left[line] += 1
                if sheet.protected[i] or i in sheet.odd_lines_of(segment):
                    self.excused[line] += 1
        return going


judged = cache(Judged)


@each_example
def test_routine_lines_go_and_the_rest_stay(example):
    result = judged(example.command, example.output, example.exit_code)
    if not result.asked:  # a failure with no diagnostic
        assert not example.lines(GOES)
        return
    assert not Counter(example.lines(STAYS)) - result.left
    assert not result.left - result.excused - Counter(example.lines(STAYS, EITHER))


@each_example
def test_the_same_lines_stay_in_a_terminal_that_gives_no_exit_code(example):
    result = judged(f"cd app && {example.command} 2>&1", example.output.replace("\n", "\r\n"), None)
    assert not Counter(example.lines(STAYS)) - result.left


def test_every_rule_is_valid_and_fires_in_an_example():
    fired = set()
    for example in EXAMPLES:
        fired |= judged(example.command, example.output, example.exit_code).fired
    assert set(bundled_rules()) - fired == set()
    for rule in bundled_rules().values():
        validate(rule, "bundled")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_tool_has_a_run_that_succeeds_and_one_that_fails(path):
    assert {example.exit_code == 0 for example in examples_in(path)} == {True, False}
