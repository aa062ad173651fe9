"""Make a request of a caller's history: shorten new results, and age old ones when that is free or pays."""

from tersely.session.prepare.preparer import Preparer
from tersely.session.prepare.records import Change, Form, Options, Prepared

__all__ = ["Change", "Form", "Options", "Prepared", "Preparer"]
