"""Cut what AI agents pay for context without losing what they need."""

__version__ = "0.1.0"
__all__ = ["Observation", "Session", "TerselyError", "update_skill", "zip_skill"]

# Modules on the hook's path spell this out: importing `typing` costs a tenth of the hook's time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tersely.session import Session
    from tersely.session.observation import Observation
    from tersely.skills import update_skill, zip_skill
    from tersely.support.errors import TerselyError

_HOMES = {
    "Observation": "session.observation",
    "Session": "session",
    "TerselyError": "support.errors",
    "update_skill": "skills",
    "zip_skill": "skills",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tersely' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"tersely.{_HOMES[name]}"), name)
