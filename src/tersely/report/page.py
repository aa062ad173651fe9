"""One HTML file that needs nothing else: no script, no font and no image."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tersely import __version__
from tersely.context.overview import Overview
from tersely.report.plots import Amounts, chart
from tersely.report.samples import MAX_LINES, recent_samples
from tersely.report.savings import Savings
from tersely.report.words import counted, dollars, percent, price_note, rounded, visible
from tersely.rules.pool import Pool
from tersely.store import Store
from tersely.store.rounds import SETTLED, load_curve
from tersely.support.secrets import mask


def render_page(store: Store, savings: Savings, outputs: int = 0, overviews: Sequence[Overview] = ()) -> str:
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
    pages.filters |= {"commas": "{:,}".format, "moment": _moment, "folder": _folder, "dollars": dollars}
    report = savings.to_dict()
    money = {day: Amounts(row.saved, row.charged) for day, row in savings.bill.days.items()}
    counts = {day: Amounts(row.net_saved, row.charged) for day, row in savings.days.items()}
    return pages.get_template("page.html").render(
        version=__version__,
        now=datetime.now().timestamp(),
        savings=savings,
        overviews=[overview for overview in overviews if overview.always],
        money_chart=chart(money) if savings.bill.calls else None,
        token_chart=chart(counts) if counts else None,
        price_note=price_note(report["bill"]["prices"]),
        back_offs=report["back_offs"],
        rules=[rule for rule in Pool(store).all() if rule.uses or rule.parent or not rule.bundled or rule.disabled],
        curve=load_curve(store),
        settled=SETTLED,
        samples=recent_samples(store, savings.scope, outputs) if outputs else None,
        max_lines=MAX_LINES,
    )


def _moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"


def _folder(path: str) -> str:
    """Without the user's name, as the page may be passed on."""
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if f"{path}{os.sep}".startswith(home + os.sep) else path
