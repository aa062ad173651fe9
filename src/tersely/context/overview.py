"""A host's set-up with its findings and its price."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tersely.context.disk import Workspace
from tersely.context.findings import find_troubles
from tersely.context.hosts import HOSTS, hosts_in_use, read_setup
from tersely.context.records import ALWAYS, Finding, ItemKind, Setup, SetupItem
from tersely.store.summaries import Spending

# Given a host and a project's folder (None for all projects), returns its recent spending.
ReadSpending = Callable[[str, str | None], Spending]


@dataclass(frozen=True)
class Overview:
    """What one host loads in one folder, what is wrong with it, and what it has cost."""

    workspace: Workspace
    setup: Setup
    findings: list[Finding]
    project_spending: Spending
    total_spending: Spending  # in all projects, to tell whether a skill or server is used at all

    @property
    def title(self) -> str:
        return HOSTS[self.setup.host].title

    @property
    def always_loaded_items(self) -> list[SetupItem]:
        """The files that are in every call, or would be if the host didn't truncate them, the largest first."""
        items = [item for item in self.setup.items if item.sent_text or item.truncation]
        return sorted(items, key=lambda item: -item.tokens)

    @property
    def on_demand_items(self) -> list[SetupItem]:
        """The files whose text comes only when it is needed, the largest first."""
        items = [item for item in self.setup.items if item.when != ALWAYS]
        return sorted(items, key=lambda item: -item.on_demand_tokens)

    @property
    def call_tokens(self) -> int:
        """The size of a typical call: the mean in the transcripts, but at least the always-loaded tokens."""
        return max(self.project_spending.call_tokens, self.setup.always_loaded_tokens)

    def cost_of(self, tokens: int) -> float:
        """Return what this many always-loaded tokens have cost in this project."""
        # The files may have grown since the transcripts were written. Cap the price per token, so that the files
        # never cost more than the whole prefix (the text that starts every call) really did.
        highest_price = self.project_spending.prefix_dollars / max(1, self.setup.always_loaded_tokens)
        return tokens * min(self.project_spending.token_price, highest_price)

    @property
    def host_tokens(self) -> int:
        """The tokens of a first call that are not the user's files: the host's prompt and tools, and one message."""
        return max(0, self.project_spending.prefix_tokens - self.setup.always_loaded_tokens)

    @property
    def host_dollars(self) -> float:
        """What the host's own part of the calls has cost."""
        return max(0.0, self.project_spending.prefix_dollars - self.cost_of(self.setup.always_loaded_tokens))

    @property
    def unused_skills(self) -> list[SetupItem]:
        """The listed skills and commands that no project has used. Without transcripts, none."""
        if not self.total_spending.calls:
            return []
        listed = [item for item in self.always_loaded_items if item.kind in (ItemKind.SKILL, ItemKind.COMMAND)]
        was_used = self.total_spending.has_used_skill
        # A transcript may name a skill by its own name or by its folder's.
        return [item for item in listed if not was_used(item.name) and not was_used(item.path.parent.name)]

    @property
    def unused_servers(self) -> list[str]:
        """The MCP servers that no project has used. Without transcripts, none."""
        if not self.total_spending.calls:
            return []
        return [name for name in self.setup.servers if not self.total_spending.has_used_server(name)]

    def to_dict(self) -> dict[str, Any]:
        """Return the overview as `--json` prints it."""
        bill = {
            "days": self.project_spending.days,
            "calls": self.project_spending.calls,
            "call_tokens": self.project_spending.call_tokens,
            "dollars": self.project_spending.dollars,
            "always_loaded_dollars": self.cost_of(self.setup.always_loaded_tokens),
            "host_tokens": self.host_tokens,
            "host_dollars": self.host_dollars,
            "unpriced": sorted(self.project_spending.unpriced),
        }
        return {
            "host": self.setup.host,
            "always_loaded": self.setup.always_loaded_tokens,
            "files": [self._always_loaded_entry(item) for item in self.always_loaded_items],
            "on_demand": [_on_demand_entry(item) for item in self.on_demand_items],
            "servers": self.setup.servers,
            "bill": bill if self.project_spending.calls else None,
            "unused": {"skills": [item.name for item in self.unused_skills], "servers": self.unused_servers},
            "findings": [vars(finding) | {"path": str(finding.path)} for finding in self.findings],
        }

    def _always_loaded_entry(self, item: SetupItem) -> dict[str, Any]:
        """Return an always-loaded file's entry in the JSON."""
        dollars = self.cost_of(item.tokens) if self.project_spending.calls else None
        return _identifying_fields(item) | {"tokens": item.tokens, "dollars": dollars, "cut": item.truncation or None}


def overviews(hosts: Sequence[str], workspace: Workspace, read_spending: ReadSpending) -> list[Overview]:
    """Return an overview for each host, starting with the one that loads the most."""
    in_use = hosts_in_use(workspace)
    setups = {host: read_setup(host, workspace) for host in dict.fromkeys([*hosts, *in_use])}
    found = []
    for host in hosts:
        others = [setup for setup in setups.values() if setup.host != host]
        findings = find_troubles(setups[host], others, workspace)
        project_spending = read_spending(host, str(workspace.root))
        # Other projects' transcripts are read only to tell which skills and servers are unused.
        has_skills_or_servers = setups[host].servers or any(item.name for item in setups[host].items)
        total_spending = read_spending(host, None) if has_skills_or_servers else project_spending
        found.append(Overview(workspace, setups[host], findings, project_spending, total_spending))
    return sorted(found, key=lambda overview: -overview.setup.always_loaded_tokens)


def _on_demand_entry(item: SetupItem) -> dict[str, Any]:
    """Return an on-demand file's entry in the JSON."""
    return _identifying_fields(item) | {"tokens": item.on_demand_tokens, "when": item.when}


def _identifying_fields(item: SetupItem) -> dict[str, Any]:
    """Return the JSON fields that say which file an entry is about."""
    return {"path": str(item.path), "kind": item.kind, "owner": item.scope.owner, "name": item.name or None}
