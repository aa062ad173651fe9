"""How far tersely reaches into each host. Replay credits no saving that the host's route can't deliver."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from tersely.session.prepare import Options


class Ageing(Enum):
    NEVER = "none: the host cuts old results itself"
    BETWEEN_TURNS = "between turns, on a cold cache"
    ANY_CALL = "before any call"


@dataclass(frozen=True)
class Route:
    title: str
    way_in: str
    ageing: Ageing
    owns_request: bool  # we may drop old exchanges and place cache breakpoints
    unrecorded_tokens: int  # of the system prompt and the tools; assumed only for a record with no usage

    def options(self, model: str, cache_ttl: float, idle: float, *, age: bool, starts_turn: bool) -> Options:
        """What this host lets us do before one model call."""
        between_turns = self.ageing is Ageing.BETWEEN_TURNS
        allowed = self.ageing is Ageing.ANY_CALL or (between_turns and starts_turn)
        return Options(
            model=model,
            cache_ttl=cache_ttl,
            idle=idle,
            age=age and allowed,
            cold_only=between_turns,
            fold=self.owns_request,
            breakpoints=None if self.owns_request else 0,
        )


OWN_LOOP = "python"
ROUTES = {
    "claude": Route("Claude Code", "tersely init claude", Ageing.BETWEEN_TURNS, False, 12_000),
    "codex": Route("Codex", "tersely wrap codex", Ageing.ANY_CALL, True, 8_500),
    "gemini": Route("Gemini CLI", "tersely init gemini", Ageing.NEVER, False, 9_200),
    "opencode": Route("OpenCode", "tersely init opencode", Ageing.ANY_CALL, False, 6_700),
    "pi": Route("pi", "tersely init pi", Ageing.ANY_CALL, False, 1_300),
    OWN_LOOP: Route("Python loop", "Session.prepare", Ageing.ANY_CALL, True, 1_300),
}


def route_name(host: str) -> str:
    return host if host in ROUTES else OWN_LOOP
