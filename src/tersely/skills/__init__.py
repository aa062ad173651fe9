"""SkillZip: shorter skills that lose no requirement."""

from typing import TYPE_CHECKING

from tersely.skills.audit import Finding
from tersely.skills.pipeline import audit_skill, zip_skill
from tersely.skills.report import Report, Zipped

if TYPE_CHECKING:
    from tersely.skills.update import record_base, update_skill

__all__ = ["Finding", "Report", "Zipped", "audit_skill", "record_base", "update_skill", "zip_skill"]


def __getattr__(name: str) -> object:
    """The sidecar's schema needs pydantic, which an offline one-shot run should not wait for."""
    if name not in ("record_base", "update_skill"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tersely.skills import update

    return getattr(update, name)
