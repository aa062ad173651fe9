"""What tersely can do inside each host, so that replay claims only the savings that are possible there."""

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
    """How tersely is integrated with one host, and what that integration allows."""

    title: str
    setup: str  # the command or the API that connects the host to tersely
    ageing: Ageing  # when the host lets old tool results be shortened
    can_set_breakpoints: bool  # tersely sees the whole request, so it can place cache breakpoints
    prompt_tokens: int  # the assumed size of the system prompt and tool definitions, if a log has no usage
    cold_only: bool = False  # the user's `age` setting allows ageing only when the prompt cache has expired

    @property
    def ageing_description(self) -> str:
        """Return the phrase that reports use for when this host ages old results."""
        if self.cold_only:
            return "before any call that finds the cache cold; with `age = true` also when a rewrite pays"
        return self.ageing.value

    def prepare_options(self, model: str, cache_ttl: float, idle: float, *, age: bool, starts_turn: bool) -> Options:
        """Return the options for compressing the history before one model call, limited to what this host allows."""
        only_between_turns = self.ageing is Ageing.BETWEEN_TURNS
        can_age_now = self.ageing is Ageing.ANY_CALL or (only_between_turns and starts_turn)
        return Options(
            model=model,
            cache_ttl=cache_ttl,
            idle=idle,
            age=age and can_age_now,
            cold_only=only_between_turns or self.cold_only,
            breakpoints=None if self.can_set_breakpoints else 0,  # None leaves it to the session
        )


def _route_of(host: Host) -> Route:
    """Build a host's route from its entry in the catalog."""
    command = "wrap" if host.reach.proxied else "init"
    return Route(
        title=host.title,
        setup=f"tersely {command} {host.name}",
        ageing=host.reach.ageing,
        can_set_breakpoints=host.reach.proxied,
        prompt_tokens=host.reach.prompt_tokens,
    )


ROUTES = {host.name: _route_of(host) for host in all_hosts()}
ROUTES[OWN_LOOP] = Route(
    "Python loop", "Session.prepare", Ageing.ANY_CALL, can_set_breakpoints=True, prompt_tokens=1_300
)


def route_for(name: str, settings: Settings) -> Route:
    """Return the named route, limited to ageing on a cold cache unless the user's `age` setting allows more."""
    route = ROUTES[name]
    if name == OWN_LOOP:  # such an agent chooses by its arguments to `prepare`, not by the setting
        return route
    if route.ageing is Ageing.ANY_CALL and not settings.ages_warm:
        return replace(route, cold_only=True)
    return route


def route_name(host: str) -> str:
    """Return the key in `ROUTES` for a run's host. An unknown host is treated as an agent that runs its own loop."""
    return host if host in ROUTES else OWN_LOOP
