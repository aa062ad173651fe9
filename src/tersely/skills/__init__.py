"""SkillZip: shorter skills that lose no requirement."""

from tersely.skills.audit import Finding
from tersely.skills.pipeline import audit_skill, zip_skill
from tersely.skills.report import Report, Zipped

__all__ = ["Finding", "Report", "Zipped", "audit_skill", "zip_skill"]
