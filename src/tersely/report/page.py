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
from tersely.rules.schema import Rule
from tersely.store import Store
from tersely.store.rounds import SETTLED, load_curve
from tersely.support.secrets import mask


def render_page(store: Store, savings: Savings, outputs: int = 0, overviews: Sequence[Overview] = ()) -> str:
    """The report's HTML, with the latest `outputs` results beside their originals.

    With `outputs` at 0 the page holds no command line and no output.
    """
    report = savings.to_dict()
    dollars_by_day = {day: Amounts(money.saved, money.charged) for day, money in savings.bill.days.items()}
    tokens_by_day = {day: Amounts(totals.net_saved, totals.charged) for day, totals in savings.days.items()}
    return (
        _templates()
        .get_template("page.html")
        .render(
            version=__version__,
            now=datetime.now().timestamp(),
            savings=savings,
            overviews=[overview for overview in overviews if overview.always],
            money_chart=chart(dollars_by_day) if savings.bill.calls else None,
            token_chart=chart(tokens_by_day) if tokens_by_day else None,
            price_note=price_note(report["bill"]["prices"]),
            back_offs=report["back_offs"],
            rules=[rule for rule in Pool(store).all() if _is_worth_listing(rule)],
            curve=load_curve(store),
            settled=SETTLED,
            samples=recent_samples(store, savings.scope, outputs) if outputs else None,
            max_lines=MAX_LINES,
        )
    )


def _templates() -> Environment:
    """The page's templates, which escape every value, and the filters that they use."""
    templates = Environment(
        loader=PackageLoader("tersely.report"),
        autoescape=True,
        finalize=_with_visible_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        commas="{:,}".format,
        counted=counted,
        dollars=dollars,
        folder=_without_home,
        mask=mask,
        moment=_date_and_time,
        percent=percent,
        rounded=rounded,
    )
    return templates


def _with_visible_controls(value: object) -> object:
    """Spell out the control characters in a text. Our own markup, and any other value, passes as it is."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return visible(str(value)) if is_text else value


def _is_worth_listing(rule: Rule) -> bool:
    """True of every rule but a bundled one that has never been used, replaced or switched off."""
    return bool(rule.uses or rule.parent or rule.disabled or not rule.bundled)


def _date_and_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"


def _without_home(path: str) -> str:
    """The path with `~` for the home folder, so that a page which is passed on doesn't name its user."""
    home = os.path.expanduser("~")
    is_in_home = path == home or path.startswith(home + os.sep)
    return "~" + path.removeprefix(home) if is_in_home else path
