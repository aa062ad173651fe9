"""SkillZip: shorter skills that lose no requirement."""

from tersely.skills.checks.audit import Finding
from tersely.skills.options import Options
from tersely.skills.pipeline import audit_skill, zip_skill
from tersely.skills.report import Report, Zipped
from tersely.skills.update import record_base, update_skill

__all__ = ["Finding", "Options", "Report", "Zipped", "audit_skill", "record_base", "update_skill", "zip_skill"]
