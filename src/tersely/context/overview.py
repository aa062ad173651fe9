"""A host's set-up with its findings and its price."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tersely.context.disk import Place
from tersely.context.findings import find_troubles
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import Finding, Item, Kind, Setup
from tersely.store.summaries import Spending

# A host's last days, in one project or with None in all.
ReadSpending = Callable[[str, str | None], Spending]


@dataclass(frozen=True)
class Overview:
    place: Place
    setup: Setup
    findings: list[Finding]
    here: Spending  # in this project
    anywhere: Spending  # a skill that serves another project is not unused

    @property
    def title(self) -> str:
        return HOSTS[self.setup.host].title

    @property
    def always(self) -> list[Item]:
        """The files that are in every call, or would be but for a cut, the largest first."""
        return sorted((item for item in self.setup.items if item.sent or item.cut), key=lambda item: -item.tokens)

    @property
    def on_demand(self) -> list[Item]:
        """The files whose text comes only when it is needed, the largest first."""
        return sorted((item for item in self.setup.items if item.when), key=lambda item: -item.on_demand)

    @property
    def call_tokens(self) -> int:
        """The size of a call, for each file's share: the mean one, or without transcripts the user's own part."""
        return max(self.here.call_tokens, self.setup.always_loaded)

    def dollars(self, tokens: int) -> float:
        """What so many always-loaded tokens have cost in this project."""
        # Files that have grown since can't have cost more than all that the first calls held.
        highest_price = self.here.prefix_dollars / max(1, self.setup.always_loaded)
        return tokens * min(self.here.token_price, highest_price)

    @property
    def host_tokens(self) -> int:
        """The rest of a first call: the host's prompt, its tools and the user's first message."""
        return max(0, self.here.prefix_tokens - self.setup.always_loaded)

    @property
    def host_dollars(self) -> float:
        """What the host's own part of the calls has cost."""
        return max(0.0, self.here.prefix_dollars - self.dollars(self.setup.always_loaded))

    @property
    def unused_skills(self) -> list[Item]:
        """The listed skills and commands that no project has used. Without transcripts, none."""
        if not self.anywhere.calls:
            return []
        listed = [item for item in self.always if item.kind in (Kind.SKILL, Kind.COMMAND)]
        used = self.anywhere.used_skill
        return [item for item in listed if not used(item.name) and not used(item.path.parent.name)]

    @property
    def unused_servers(self) -> list[str]:
        """The MCP servers that no project has used. Without transcripts, none."""
        if not self.anywhere.calls:
            return []
        return [name for name in self.setup.servers if not self.anywhere.used_server(name)]

    def to_dict(self) -> dict[str, Any]:
        """The overview as `--json` prints it."""
        bill = {
            "days": self.here.days,
            "calls": self.here.calls,
            "call_tokens": self.here.call_tokens,
            "dollars": self.here.dollars,
            "always_loaded_dollars": self.dollars(self.setup.always_loaded),
            "host_tokens": self.host_tokens,
            "host_dollars": self.host_dollars,
            "unpriced": sorted(self.here.unpriced),
        }
        return {
            "host": self.setup.host,
            "always_loaded": self.setup.always_loaded,
            "files": [self._file(item) for item in self.always],
            "on_demand": [_named(item) | {"tokens": item.on_demand, "when": item.when} for item in self.on_demand],
            "servers": self.setup.servers,
            "bill": bill if self.here.calls else None,
            "unused": {"skills": [item.name for item in self.unused_skills], "servers": self.unused_servers},
            "findings": [vars(finding) | {"path": str(finding.path)} for finding in self.findings],
        }

    def _file(self, item: Item) -> dict[str, Any]:
        """An always-loaded file's entry in the JSON."""
        dollars = self.dollars(item.tokens) if self.here.calls else None
        return _named(item) | {"tokens": item.tokens, "dollars": dollars, "cut": item.cut or None}


def overviews(hosts: Sequence[str], place: Place, read_spending: ReadSpending) -> list[Overview]:
    """An overview for each host, the one that loads most first."""
    in_use = hosts_in_use(place)
    setups = {host: read_setup(host, place) for host in dict.fromkeys([*hosts, *in_use])}
    found = []
    for host in hosts:
        others = [setup for setup in setups.values() if setup.host != host]
        findings = find_troubles(setups[host], others, place)
        here = read_spending(host, str(place.root))
        # Other projects' transcripts are read only to tell which skills and servers are unused.
        has_skills_or_servers = setups[host].servers or any(item.name for item in setups[host].items)
        anywhere = read_spending(host, None) if has_skills_or_servers else here
        found.append(Overview(place, setups[host], findings, here, anywhere))
    return sorted(found, key=lambda overview: -overview.setup.always_loaded)


def _named(item: Item) -> dict[str, Any]:
    """The fields of the JSON that say which file an entry is about."""
    return {"path": str(item.path), "kind": item.kind, "owner": item.scope.owner, "name": item.name or None}
