"""One agent's history from call to call: what was aged before, and what ages now."""

from __future__ import annotations

from typing import Any

from tersely.session.ageing import digest, formats, pointers
from tersely.session.ageing.archive import Archive
from tersely.session.ageing.results import Result
from tersely.session.ageing.timing import Budget, Candidate
from tersely.session.ageing.transcript import Transcript
from tersely.store import Store
from tersely.support.tokens import estimate

RECENT = 5  # results that always stay whole
_GRACE = 5  # further results to wait, for the current view of a file that is being worked on
_GRACE_PER_RECALL = 4
_MAX_CAUTION = 6
_HEADER_TOKENS = 14
_DIGEST_SHARE = 0.12  # of a result's tokens, as a guess before the digest is made
_MIN_GAIN = 15


class Ageing:
    def __init__(self, store: Store, *, prices: tuple[float, float], project: str, session: str, program: str) -> None:
        self.rewrote = False  # whether text left the history at the last call, by our doing or the caller's
        self._store, self._program = store, program
        self._archive = Archive(store, project, session)
        state = self._archive.load()
        self._recalled = set(state.get("recalled", ()))
        self._digests: dict[str, list[str]] = state.get("digests", {})  # by result: its id, digest and quoted lines
        self._budget = Budget(prices, *state.get("account", ()))
        self._transcript = Transcript(self._archive, self._digests)

    def age(self, messages: list[Any]) -> list[Any]:
        """`messages` itself, unless some result should read otherwise than it does there."""
        transcript, slots = self._transcript, formats.slots(messages)
        grew = transcript.follow(messages, slots)
        if any(result.digest and result.digest != result.text for result in transcript.results[-RECENT:]):
            self._digests.clear()  # the caller went back to an earlier step, so start from what was whole then
            transcript.rewind(0)
            transcript.follow(messages, slots)
        self.rewrote, transcript.edited = transcript.edited, False
        if grew:
            for id in transcript.take_requests():
                self.recalled(id)
            self._step()
        aged = messages
        for slot, result in zip(slots, transcript.results, strict=True):
            if result.current != slot.text:
                aged = list(messages) if aged is messages else aged
                aged[slot.message] = formats.with_text(aged[slot.message], slot.block, result.current)
        return aged

    def recalled(self, id: str) -> None:
        """The agent had to ask for an aged result: from now on wait longer, and keep more."""
        if id not in self._recalled and any(id == known for known, *_ in self._digests.values()):
            self._recalled.add(id)
            self._save(self._digests)

    @property
    def _caution(self) -> int:
        return min(len(self._recalled), _MAX_CAUTION)

    def _step(self) -> None:
        transcript = self._transcript
        starts = transcript.starts()
        cached = min(transcript.cached, starts[-1])
        self._budget.open(starts)
        # The pointers of a result that is still on its way can't be followed.
        if len(transcript.results) > RECENT and not any(output.points for output in self._archive.undelivered()):
            terms = cached, max(cached - starts[-RECENT - 1], 0), transcript.turns, self._caution
            if chosen := self._budget.choose(self._candidates(starts), *terms):
                chosen, quotes = self._spare_pointers(chosen)
                if (chosen := self._budget.choose(chosen, *terms)) and self._rewrite(chosen, quotes):
                    self.rewrote, cached = True, min(cached, chosen[0].start)
                    starts = transcript.starts()
        self._budget.charge(starts[-1], cached, transcript.untouched)
        transcript.cached = starts[-1]

    def _candidates(self, starts: list[int]) -> list[Candidate]:
        results, turns = self._transcript.results, self._transcript.turns
        failure = next((result for result in reversed(results) if result.failed and not result.superseded), None)
        in_use = {result.call.path for result in results[-RECENT:] if not result.file}
        candidates = []
        for n, result in enumerate(results[:-RECENT]):
            if result.settled or result is failure or result.turn == turns:  # the model has yet to read the last turn
                continue
            grace = _GRACE * bool(result.file and result.file in in_use) + _GRACE_PER_RECALL * self._caution
            eligible = n + RECENT + (0 if result.superseded else grace)
            gain = result.size - (estimate(result.digest) or _HEADER_TOKENS + int(_DIGEST_SHARE * result.size))
            # However small, a result with pointers goes with the text that it points to.
            if eligible < len(results) and (gain >= _MIN_GAIN or result.points):
                candidates.append(Candidate(n, starts[n], max(gain, 0), turns - results[eligible].turn + 1))
        return candidates

    def _spare_pointers(self, candidates: list[Candidate]) -> tuple[list[Candidate], dict[int, str]]:
        """The candidates that can still age, and the lines that each must quote for the results that stay."""
        results, by_number = self._transcript.results, {candidate.number: candidate for candidate in candidates}
        wanted: pointers.Aims = {}
        able, quotes = [], {}
        for n in range(len(results) - 1, candidates[0].number - 1, -1):
            result, lines = results[n], wanted.get(n, set())
            if n in by_number and lines is not None and not (lines and result.digest):
                quote = pointers.quote(result, lines)
                gain = by_number[n].gain - estimate(quote)
                if not lines or gain >= _MIN_GAIN or result.points:  # which frees all that it pointed to
                    able.append(by_number[n]._replace(gain=gain))
                    quotes[n] = quote
                    continue
            if result.points and not result.digest:
                for source, aimed in self._transcript.aims(n).items():
                    before = wanted.get(source, set())
                    wanted[source] = None if aimed is None or before is None else before | aimed
        return able[::-1], quotes

    def _rewrite(self, chosen: list[Candidate], quotes: dict[int, str]) -> bool:
        batch = {candidate.number: self._transcript.results[candidate.number] for candidate in reversed(chosen)}
        known = self._transcript.vocabulary(without=batch)
        made: dict[Result, list[str]] = {}
        with self._store.db.transaction():
            for n, result in batch.items():  # newest first, so that a name stands by its latest source
                if result.digest:
                    made[result] = [*self._digests[result.key][:2], ""]
                elif entry := self._digest(result, quotes[n], known):
                    made[result] = entry
            self._save(self._digests | {result.key: entry for result, entry in made.items()})
        for result in batch.values():  # only now that every id is sure to recall
            if result in made:
                self._digests[result.key] = made[result]
                result.age(*made[result][1:])
            else:
                result.settled = True
        return bool(made)

    def _digest(self, result: Result, quote: str, known: set[str]) -> list[str] | None:
        body = digest.body(result, known, self._caution)
        if not result.points and result.size - estimate(body + quote) - _HEADER_TOKENS < _MIN_GAIN:
            known |= result.vocabulary
            return None
        id = self._archive.begin(result.label, result.exit_code)
        text = digest.header(result, f"{self._program} show {id}") + body
        self._archive.keep(id, result.original, text + quote)
        return [id, text, quote]

    def _save(self, digests: dict[str, list[str]]) -> None:
        account = [self._budget.bill, self._budget.lead]
        self._archive.save({"digests": digests, "recalled": sorted(self._recalled), "account": account})
