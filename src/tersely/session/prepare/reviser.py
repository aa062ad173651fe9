"""Change what stands for a result, in memory and in the store."""

from __future__ import annotations

from tersely.session.ageing.ageing import Rewrite
from tersely.session.ageing.choices import Choice
from tersely.session.ageing.digest import Digest
from tersely.session.history.account import Account
from tersely.session.history.archive import Archive
from tersely.session.history.exchange import Exchange, Form, Moment, Revision, size_of
from tersely.session.history.transcript import Transcript


class Reviser:
    def __init__(self, transcript: Transcript, archive: Archive, account: Account, program: str) -> None:
        self._transcript = transcript
        self._archive = archive
        self._account = account
        self._program = program
        self._unsaved: list[tuple[Exchange, Revision]] = []

    def revise(self, exchange: Exchange, revision: Revision) -> None:
        """Show a revision from now on. It is stored at the next `save` that succeeds."""
        self._show(exchange, revision)
        self._unsaved.append((exchange, revision))

    def restore(self, exchange: Exchange) -> None:
        """Give a result back the lines that it pointed to."""
        self.revise(exchange, self._restoration(exchange))

    def rewrite(self, rewrite: Rewrite, *, warm: bool) -> list[Exchange]:
        """Age results, and return all that changed. If their originals can't be stored, it raises and none does."""
        self.save()
        with self._archive.store.db.transaction():
            revisions = {exchange: self._restoration(exchange) for exchange in rewrite.restored}
            for choice, digest in rewrite.digests.items():
                revisions[choice.exchange] = self._aged(choice, digest)
            for exchange, revision in revisions.items():
                self._archive.add(exchange, revision)
            size_after = sum(size_of(revision.text) for revision in revisions.values())
            self._archive.book_rewrite(rewrite.size_before, size_after, warm=warm, kept=rewrite.kept)
        for exchange, revision in revisions.items():
            self._show(exchange, revision)
        self._account.saved -= rewrite.cost
        return list(revisions)

    def save(self) -> None:
        """Store the revisions that were made since the last save that succeeded."""
        if self._unsaved:
            with self._archive.store.db.transaction():
                for exchange, revision in self._unsaved:
                    self._archive.add(exchange, revision)
            self._unsaved = []

    def _show(self, exchange: Exchange, revision: Revision) -> None:
        """Let a revision stand for a result, and count the tokens that this takes out of the history."""
        size_before = exchange.size
        exchange.revisions.append(revision)
        exchange.show(revision)
        self._account.removed += size_before - exchange.size
        if exchange.folded:
            self._account.removed += exchange.call_size

    def _aged(self, choice: Choice, digest: Digest) -> Revision:
        """The revision that shows a digest. What it replaces is stored first, unless first sight has stored that."""
        id = choice.exchange.current.id
        if choice.folds or not id:
            id = self._archive.keep(choice.exchange, choice.original)
        form = Form.FOLDED if choice.folds else Form.AGED
        return Revision(form, digest.text(self._program, id), id, since=self._now())

    def _restoration(self, exchange: Exchange) -> Revision:
        """The revision that shows a result's original text again."""
        current = exchange.current
        text = exchange.result.text
        if text == current.text and current.id:  # the caller holds only our version
            text = exchange.wrapped.wrap(self._archive.original(current.id))
        return Revision(Form.RESTORED, text, current.id, since=self._now())

    def _now(self) -> Moment:
        """The point that the history has reached."""
        latest = self._transcript.exchanges[-1]
        return Moment(latest.key, latest.lineage)
