"""One HTML file that needs nothing else: no script, no font and no image."""

from __future__ import annotations

import os
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tersely import __version__
from tersely.report.plots import timeline
from tersely.report.samples import MAX_LINES, recent_samples
from tersely.report.savings import Scope, read_savings
from tersely.report.words import counted, percent, rounded, visible
from tersely.rules.pool import Pool
from tersely.store import Store
from tersely.store.rounds import SETTLED, load_curve
from tersely.support.secrets import mask


def render_page(store: Store, scope: Scope, outputs: int = 0) -> str:
    """With `outputs` at 0 the page holds no command line and no output."""
    pages = Environment(
        loader=PackageLoader("tersely.report"),
        autoescape=True,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"counted": counted, "percent": percent, "rounded": rounded, "mask": mask}
    pages.filters |= {"commas": "{:,}".format, "moment": _moment, "folder": _folder}
    savings, rules = read_savings(store, scope), Pool(store).all()
    return pages.get_template("page.html").render(
        version=__version__,
        now=datetime.now().timestamp(),
        savings=savings,
        timeline=timeline(savings.days) if savings.days else None,
        rules=[rule for rule in rules if rule.uses or rule.parent or not rule.bundled or rule.disabled],
        curve=load_curve(store),
        settled=SETTLED,
        samples=recent_samples(store, scope, outputs) if outputs else None,
        max_lines=MAX_LINES,
    )


def _moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"


def _folder(path: str) -> str:
    """Without the user's name, as the page may be passed on."""
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if f"{path}{os.sep}".startswith(home + os.sep) else path
