"""What the last update knew of a skill. It lives under the home folder, and the skill itself always outranks it."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, model_validator

from tersely.skills import facts
from tersely.skills.contract import Contract, Type
from tersely.skills.files import write_atomic
from tersely.skills.local import units_of
from tersely.skills.scan import Block
from tersely.support.tokens import estimate

FILE = "sidecar.json"


class Entry(NamedTuple):
    """One unit of the contract."""

    text: str
    scope: int  # its node in the scope tree
    type: Type
    guard: str
    modality: str
    terms: str  # its content words, by which a patch finds its neighbours
    size: int  # estimated tokens


class Sidecar(BaseModel):
    version: Literal[1] = 1
    contract: list[Entry] = []
    scopes: list[tuple[int, str]] = [(0, "")]  # each node's parent and title; node 0 is the root
    workflow: list[tuple[int, int]] = []  # from each step to the next, as positions in `contract`
    packed: int = 0  # `size` after the last repack
    packed_by_model: int = 0  # and after the last one with a model, which an offline repack does not stand in for
    irreducible: int = 0  # `repeated` after the last repack
    typed: list[str] = []  # units that a person changed, which stay as typed
    applied: list[str] = []  # digests of the patches that the skill is known to cover

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (
            not all(0 <= parent < node for node, (parent, _) in enumerate(self.scopes) if node)
            or not all(0 <= entry.scope < len(self.scopes) for entry in self.contract)
            or not all(0 <= first < second < len(self.contract) for first, second in self.workflow)
        ):
            raise ValueError("a unit, scope or step refers to none")
        return self

    @classmethod
    def load(cls, folder: Path) -> Sidecar | None:
        """None if it is missing, damaged or of another version. The next update builds it anew from the skill."""
        try:
            stored = (folder / FILE).read_bytes()
            return cls.model_validate_json(stored) if b'"contract"' in stored else None
        except (FileNotFoundError, ValueError):
            return None

    def save(self, folder: Path) -> None:
        write_atomic(folder / FILE, self.model_dump_json(), private=True)

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.contract)

    @property
    def repeated(self) -> int:
        """Roughly the tokens spent on saying a rule or a guard again within one scope."""
        seen: set[tuple[int, str]] = set()
        total = 0
        for entry in self.contract:
            if entry.type not in ("residual", "evidence", "workflow"):
                if (entry.scope, entry.terms) in seen:
                    total += entry.size
                elif entry.guard and (entry.scope, entry.guard) in seen:
                    total += len(entry.guard) // 5
                seen |= {(entry.scope, entry.terms), (entry.scope, entry.guard)}
        return total

    def names(self) -> list[tuple[tuple[str, ...], str]]:
        """Each unit's headings and text."""
        paths: list[tuple[str, ...]] = [()]
        for parent, title in self.scopes[1:]:
            paths.append((*paths[parent], title))
        return [(paths[entry.scope], entry.text) for entry in self.contract]

    def of(self, contract: Contract) -> Sidecar:
        """The sidecar of another text. Only units that this one lacks are analysed."""
        known = dict(zip(self.names(), self.contract, strict=True))
        for unit in units_of(contract, [block for block in contract.blocks if name(block) not in known]):
            text = unit.block.text
            terms = " ".join(dict.fromkeys(facts.stems(text))) if unit.block.kind in ("text", "row") else ""
            known[name(unit.block)] = Entry(text, 0, unit.type, unit.guard, unit.modality, terms, estimate(text) + 1)
        nodes: dict[tuple[str, ...], int] = {(): 0}
        for scope in dict.fromkeys(block.scope for block in contract.blocks):
            for depth in range(len(scope)):
                nodes.setdefault(scope[: depth + 1], len(nodes))
        steps: dict[int, list[int]] = defaultdict(list)
        entries = []
        for block in contract.blocks:
            entry, node = known[name(block)], nodes[block.scope]
            entries.append(entry if entry.scope == node else entry._replace(scope=node))
            if block.item == "step":
                steps[block.group].append(block.index)
        texts = {block.text for block in contract.blocks}
        return Sidecar(
            contract=entries,
            scopes=[(nodes[path[:-1]], path[-1] if path else "") for path in nodes],
            workflow=[edge for chain in steps.values() for edge in pairwise(chain)],
            packed=self.packed,
            packed_by_model=self.packed_by_model,
            irreducible=self.irreducible,
            typed=[text for text in self.typed if text in texts],
            applied=self.applied,
        )


def name(block: Block) -> tuple[tuple[str, ...], str]:
    return block.scope, block.text


def digest(patch: str) -> str:
    return hashlib.sha256(patch.strip().encode()).hexdigest()[:16]
