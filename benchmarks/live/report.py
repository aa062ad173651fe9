"""What each pair of runs did and cost, and the ratios of the set with their intervals."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import agent
from agent import Message, Run

from tersely.messages.prices import Prices, prices_for
from tersely.support.tokens import count

PLANS = {
    "key": prices_for(agent.PRICED_AS, 300),
    "login": prices_for(agent.PRICED_AS, 3600),
    "open": prices_for("gemini-2.5-flash"),
}
_RESAMPLES = 10_000
_count = cache(count)


@dataclass(frozen=True)
class Figures:
    solved: bool
    calls: int
    recalls: int
    rereads: int  # of the same lines of a file, edited since or not
    failed_edits: int
    bills: dict[str, float]  # by plan, in plain input tokens
    untouched_bills: dict[str, float]  # of the same steps, had each request been sent whole


@dataclass(frozen=True)
class Pair:
    name: str
    plain: Figures
    ours: Figures


def figures(run: Run, prefix: int) -> Figures:
    """`prefix` is a host's fixed prompt, in tokens, to be priced on top of ours."""
    blocks = [block for message in run.history for block in message["content"]]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    failed = {block["tool_use_id"] for block in blocks if block.get("is_error")}
    replies_at = [at for at, message in enumerate(run.history) if message["role"] == "assistant"]
    untouched = Run(run.history, [run.history[:at] for at in replies_at])
    return Figures(
        solved=bool(run.solved),
        calls=len(run.replies),
        recalls=len([call for call in calls if re.search(r"tersely show \d", str(call["input"].get("command")))]),
        rereads=_rereads(calls),
        failed_edits=len([call for call in calls if call["name"] == "Edit" and call["id"] in failed]),
        bills={plan: _bill(run, prices, prefix) for plan, prices in PLANS.items()},
        untouched_bills={plan: _bill(untouched, prices, prefix) for plan, prices in PLANS.items()},
    )


def table(pairs: list[Pair]) -> str:
    """Each cell gives the plain arm, then ours."""
    rows = [["Task", "Solved", "Calls", "Recalls", "Re-reads", "Failed edits", *(f"Bill, {plan}" for plan in PLANS)]]
    rows.append(["---"] * len(rows[0]))
    for pair in pairs:
        counts = ("solved", "calls", "recalls", "rereads", "failed_edits")
        cells = [f"{int(getattr(pair.plain, name))}, {int(getattr(pair.ours, name))}" for name in counts]
        bills = [f"{pair.plain.bills[plan]:.0f}, {pair.ours.bills[plan]:.0f}" for plan in PLANS]
        rows.append([pair.name, *cells, *bills])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def ratios(pairs: list[Pair]) -> str:
    solved_plain = len([pair for pair in pairs if pair.plain.solved])
    solved_ours = len([pair for pair in pairs if pair.ours.solved])
    lines = [f"solved: {solved_plain} plain and {solved_ours} with tersely, of {len(pairs)}"]
    lines.append(f"calls: {_ratio(pairs, lambda figures: figures.calls)}")
    for plan in PLANS:
        lines.append(f"bill, {plan}: {_ratio(pairs, lambda figures, plan=plan: figures.bills[plan])}")
    # The two arms take different paths by chance. This part of the saving owes nothing to that.
    for plan in PLANS:
        paid = sum(pair.ours.bills[plan] for pair in pairs)
        whole = sum(pair.ours.untouched_bills[plan] for pair in pairs)
        lines.append(f"bill, {plan}, against our arm's own steps sent whole: {paid / whole:.3f}")
    return "\n".join(lines)


def _ratio(pairs: list[Pair], measure: Callable[[Figures], float]) -> str:
    """Our arm's total over the plain arm's, with a 95% interval from resampling the pairs."""

    def of(sample: list[Pair]) -> float:
        return sum(measure(pair.ours) for pair in sample) / sum(measure(pair.plain) for pair in sample)

    chance = random.Random(0)
    resampled = sorted(of(chance.choices(pairs, k=len(pairs))) for _ in range(_RESAMPLES))
    tail = _RESAMPLES // 40
    return f"{of(pairs):.3f} ({resampled[tail]:.2f} to {resampled[-tail]:.2f})"


def _rereads(calls: list[Message]) -> int:
    reads = [call["input"] for call in calls if call["name"] == "Read"]
    places = [(str(read.get("file_path")).removeprefix("/work/"), read.get("offset", 1)) for read in reads]
    return len(places) - len(set(places))


def _bill(run: Run, prices: Prices, prefix: int) -> float:
    """A request finds the one before it in the cache, unless it follows a pause or has changed any of it."""
    fixed = prefix + _count(agent.SYSTEM)
    bill = 0.0
    before: list[str] = []
    for call, (request, reply) in enumerate(zip(run.requests, run.replies, strict=True)):
        blocks = _rendered(request)
        cached = 0
        if call and not agent.follows_a_pause(call):
            cached = fixed + (_size(before) if blocks[: len(before)] == before else 0)
        bill += prices.read * cached + prices.write * (fixed + _size(blocks) - cached)
        bill += prices.output * _size(_rendered([reply]))
        before = blocks
    return bill


def _rendered(messages: list[Message]) -> list[str]:
    return [agent.render_block(message["role"], block) for message in messages for block in message["content"]]


def _size(blocks: list[str]) -> int:
    return sum(map(_count, blocks))
