from tersely.session.observation import Observation
from tersely.session.session import Session
from tersely.skills import update_skill, zip_skill
from tersely.support.errors import TerselyError

__version__: str
__all__ = ["Observation", "Session", "TerselyError", "update_skill", "zip_skill"]
