"""Cut what AI agents pay for context without losing what they need."""

__version__ = "0.2.1"
__all__ = ["Observation", "Session", "TerselyError", "update_skill", "zip_skill"]

# The hook's client imports this package, so the public names load on first use. __init__.pyi gives their types.
_HOMES = {
    "Observation": "tersely.session.observation",
    "Session": "tersely.session.session",
    "TerselyError": "tersely.support.errors",
    "update_skill": "tersely.skills",
    "zip_skill": "tersely.skills",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tersely' has no attribute {name!r}")
    return getattr(__import__(_HOMES[name], fromlist=[name]), name)
