"""Zip-on-Write: a skill that keeps growing stays small."""

from tersely.skills.update.report import Action, Outcome, Updated, UpdateReport
from tersely.skills.update.write import record_base, update_skill

__all__ = ["Action", "Outcome", "UpdateReport", "Updated", "record_base", "update_skill"]
