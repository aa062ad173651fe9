"""How far tersely reaches into each host. Replay credits no saving that the host's route can't deliver."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tersely.catalog import all_hosts
from tersely.catalog.facts import Ageing
from tersely.catalog.host import Host
from tersely.session.prepare import Options
from tersely.support.settings import Settings

__all__ = ["OWN_LOOP", "ROUTES", "Ageing", "Route", "route_for", "route_name"]

OWN_LOOP = "python"  # the route of an agent that calls `Session.prepare` itself


@dataclass(frozen=True)
class Route:
    """The way by which tersely reaches one host, and what it may do there."""

    title: str
    way_in: str
    ageing: Ageing
    owns_request: bool  # we may place cache breakpoints
    unrecorded_tokens: int  # of the system prompt and the tools; assumed only for a record with no usage
    cold_only: bool = False  # the user's setting keeps ageing to a cold cache, where the host would allow more

    @property
    def when_it_ages(self) -> str:
        """The words in which a report says when old results age."""
        if self.cold_only:
            return "before any call that finds the cache cold; with `age = true` also when a rewrite pays"
        return self.ageing.value

    def options(self, model: str, cache_ttl: float, idle: float, *, age: bool, starts_turn: bool) -> Options:
        """What this host lets us do before one model call."""
        between_turns = self.ageing is Ageing.BETWEEN_TURNS
        allowed = self.ageing is Ageing.ANY_CALL or (between_turns and starts_turn)
        return Options(
            model=model,
            cache_ttl=cache_ttl,
            idle=idle,
            age=age and allowed,
            cold_only=between_turns or self.cold_only,
            breakpoints=None if self.owns_request else 0,
        )


def _route_of(host: Host) -> Route:
    """The route that a host's file declares."""
    command = "wrap" if host.reach.proxied else "init"
    return Route(
        title=host.title,
        way_in=f"tersely {command} {host.name}",
        ageing=host.reach.ageing,
        owns_request=host.reach.proxied,
        unrecorded_tokens=host.reach.prompt_tokens,
    )


ROUTES = {host.name: _route_of(host) for host in all_hosts()}
ROUTES[OWN_LOOP] = Route("Python loop", "Session.prepare", Ageing.ANY_CALL, owns_request=True, unrecorded_tokens=1_300)


def route_for(name: str, settings: Settings) -> Route:
    """A route as the user's `age` setting leaves it. An agent's own loop follows its arguments to `prepare` instead."""
    route = ROUTES[name]
    may_age_warm = route.ageing is Ageing.ANY_CALL
    if may_age_warm and name != OWN_LOOP and not settings.ages_warm:
        return replace(route, cold_only=True)
    return route


def route_name(host: str) -> str:
    """The key in `ROUTES` for a run's host. An unknown host counts as an agent's own loop."""
    return host if host in ROUTES else OWN_LOOP
