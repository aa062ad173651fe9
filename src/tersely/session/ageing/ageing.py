"""Plans which old tool results to replace with digests at this call, and writes those digests."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tersely.session.ageing import keep
from tersely.session.ageing.candidates import (
    Candidate,
    find_candidates,
    foldable_replies,
    results_to_restore,
    tokens_to_restore,
    total_saving,
    without_needed_sources,
)
from tersely.session.ageing.digest import Digest, DigestWriter
from tersely.session.ageing.facts import ExchangeFacts
from tersely.session.ageing.names import names
from tersely.session.ageing.timing import CostModel, select_profitable
from tersely.session.history.exchange import Exchange, block_tokens
from tersely.session.history.tracked import TrackedMessage
from tersely.session.history.transcript import Transcript

_RESULTS_PER_SKIPPED_CALL = 80  # for each 80 results in the history, one more call passes between two plans
_PLACEHOLDER_ID = "100000"  # stands in for a recall id while a digest is measured


@dataclass(frozen=True)
class Rewrite:
    """A planned change to the old part of a history."""

    digests: dict[Candidate, Digest]  # the results to age, each with its replacement
    to_restore: list[Exchange]  # results that point to one of those, and so need their full text back
    cache_rebuild_cost: float
    tokens_still_cached: int  # what the provider should still find in its cache afterwards

    @property
    def replaced_tokens(self) -> int:
        """The current size of everything that the rewrite replaces."""
        aged = sum(candidate.replaced_tokens for candidate in self.digests)
        restored = sum(exchange.result_tokens for exchange in self.to_restore)
        return aged + restored


class AgeingPlanner:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._facts: dict[Exchange, ExchangeFacts] = {}
        self._names_by_message: WeakKeyDictionary[TrackedMessage, set[str]] = WeakKeyDictionary()

    def analyse_early(self, exchange: Exchange) -> None:
        """Extract a new result's identifiers now, so that no later call has to do it for the whole history at once."""
        if exchange not in self._facts:
            self._facts[exchange] = ExchangeFacts(exchange)
        _ = self._facts[exchange].name_count  # reading this cached property does the slow work

    def plan(self, costs: CostModel, *, may_fold: bool) -> Rewrite | None:
        """Return the rewrite to make now, or None if none would pay.

        With `may_fold`, an old edit or long script is replaced together with its result, by a single note.
        """
        if not self._is_time_to_plan(costs):
            return None
        facts = self._refresh_facts()
        eligibility = self._find_eligible(facts, costs)
        folded_replies: set[int] = set()
        if may_fold:
            folded_replies = foldable_replies(facts, eligibility.may_age, self._transcript.calls_per_reply)
        candidates = find_candidates(facts, eligibility.may_age, folded_replies)
        chosen = self._choose(candidates, eligibility.first_recent, costs)
        if not chosen:
            return None

        # So far the digests' sizes were estimates. Writing them records the true sizes, so check again with those.
        digests = self._write_digests(chosen, eligibility.superseded)
        still_pays = select_profitable(chosen, eligibility.first_recent, costs) == chosen
        if not still_pays:
            return None
        return self._build_rewrite(digests, costs)

    def _is_time_to_plan(self, costs: CostModel) -> bool:
        """Return whether to plan at this call. To save time, a long history is planned only every few calls."""
        if costs.cache_expired:  # a rewrite is free now, so don't miss the chance
            return True
        calls_between_plans = 1 + len(self._transcript.exchanges) // _RESULTS_PER_SKIPPED_CALL
        return costs.account.calls % calls_between_plans == 0

    def _refresh_facts(self) -> list[ExchangeFacts]:
        """Return the facts of each exchange in order, and forget those of exchanges that have left the history."""
        previous = self._facts
        self._facts = {}
        for exchange in self._transcript.exchanges:
            self._facts[exchange] = previous.get(exchange) or ExchangeFacts(exchange)
        return list(self._facts.values())

    def _find_eligible(self, facts: list[ExchangeFacts], costs: CostModel) -> keep.Eligibility:
        """Find the results that are old enough to age and that the agent is unlikely to need."""
        windows = keep.windows_for(
            recall_count=len(costs.account.recalled),
            after_pause=costs.cache_expired,
            mid_turn=self._transcript.ends_with_tool_result,
        )
        return keep.find_eligible(facts, self._transcript.reply_count, windows)

    def _choose(self, candidates: list[Candidate], first_recent: int, costs: CostModel) -> list[Candidate]:
        """Return the candidates that it pays to age now. `first_recent` is the first result too recent to age."""
        profitable = select_profitable(candidates, first_recent, costs)
        if not profitable:
            return []
        # Some of them have to stay because other results point to them. The rest may no longer pay.
        remaining = without_needed_sources(profitable, self._transcript.exchanges)
        return select_profitable(remaining, first_recent, costs)

    def _write_digests(self, candidates: list[Candidate], superseded: set[int]) -> dict[Candidate, Digest]:
        """Write a digest for each candidate, and record its size. `superseded` has the indexes of outdated results."""
        writer = DigestWriter(self._names_remaining_after(candidates))
        digests = {}
        for candidate in candidates:
            if candidate.folds_call:
                digest = writer.write_for_call_and_result(candidate.facts)
            else:
                digest = writer.write_for_result(candidate.facts, superseded=candidate.exchange_index in superseded)
            candidate.facts.digest_tokens = block_tokens(digest.render("tersely", _PLACEHOLDER_ID))
            digests[candidate] = digest
        return digests

    def _build_rewrite(self, digests: dict[Candidate, Digest], costs: CostModel) -> Rewrite:
        """Return the rewrite for these digests, with the results that it must restore and its effect on the cache."""
        candidates = list(digests)
        to_restore = results_to_restore(candidates, self._transcript.exchanges)
        tokens_saved = total_saving(candidates) - sum(tokens_to_restore(exchange) for exchange in to_restore)
        first_changed = candidates[0].first_changed_index
        return Rewrite(
            digests,
            to_restore,
            cache_rebuild_cost=costs.rebuild_cost(first_changed, tokens_saved, costs.expected_entries),
            tokens_still_cached=costs.expected_entries.tokens_still_cached(first_changed),
        )

    def _names_remaining_after(self, candidates: list[Candidate]) -> set[str]:
        """Return the identifiers and paths that the model can still read once these candidates have aged."""
        remaining: set[str] = set()
        for message in self._transcript.messages:
            remaining.update(self._names_in_text_blocks(message))
        to_age = {candidate.exchange for candidate in candidates}
        to_fold = {candidate.exchange for candidate in candidates if candidate.folds_call}
        for exchange, facts in self._facts.items():
            call_stays = not exchange.is_folded and exchange not in to_fold
            if call_stays:
                remaining.update(facts.call_names, exchange.tool.paths)
            if exchange not in to_age:
                remaining.update(facts.names_in_current_text())
        return remaining

    def _names_in_text_blocks(self, message: TrackedMessage) -> set[str]:
        """Return the identifiers in what a person or the model wrote in a message. The result is cached."""
        if message not in self._names_by_message:
            self._names_by_message[message] = names("\n".join(message.texts_by_key.values()))
        return self._names_by_message[message]
