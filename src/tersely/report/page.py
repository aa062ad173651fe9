"""Renders the report as one self-contained HTML file, with no scripts, fonts or images."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tersely import __version__
from tersely.context.overview import Overview
from tersely.report.plots import Amounts, build_chart
from tersely.report.samples import MAX_LINES, recent_samples
from tersely.report.savings import Savings
from tersely.report.words import abbreviated, counted, dollars, percent, price_note, visible
from tersely.rules.pool import Pool
from tersely.rules.schema import Rule
from tersely.store import Store
from tersely.store.rounds import SETTLED, load_curve
from tersely.support.secrets import mask


def render_page(store: Store, savings: Savings, outputs: int = 0, overviews: Sequence[Overview] = ()) -> str:
    """Return the report's HTML. It shows the latest `outputs` compressed results beside their originals.

    If `outputs` is 0, the page contains no commands and no output. `overviews` are what each host loads into a call.
    """
    report = savings.to_dict()
    dollars_by_day = {day: Amounts(money.saved, money.charged) for day, money in savings.bill.days.items()}
    tokens_by_day = {day: Amounts(totals.net_saved, totals.charged) for day, totals in savings.days.items()}
    template = _template_environment().get_template("page.html")
    return template.render(
        version=__version__,
        now=datetime.now().timestamp(),
        savings=savings,
        overviews=[overview for overview in overviews if overview.always_loaded_items],
        money_chart=build_chart(dollars_by_day) if savings.bill.calls else None,
        token_chart=build_chart(tokens_by_day) if tokens_by_day else None,
        price_note=price_note(report["bill"]["prices"]),
        back_offs=report["back_offs"],
        rules=[rule for rule in Pool(store).all() if _is_worth_listing(rule)],
        curve=load_curve(store),
        settled=SETTLED,
        samples=recent_samples(store, savings.scope, outputs) if outputs else None,
        max_lines=MAX_LINES,
    )


def _template_environment() -> Environment:
    """Return the Jinja environment for the page, with its filters. It escapes every value that it prints."""
    templates = Environment(
        loader=PackageLoader("tersely.report"),
        autoescape=True,
        finalize=_escape_control_characters,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        commas="{:,}".format,
        counted=counted,
        dollars=dollars,
        folder=_abbreviate_home,
        mask=mask,
        moment=_date_and_time,
        percent=percent,
        abbreviated=abbreviated,
    )
    return templates


def _escape_control_characters(value: object) -> object:
    """Escape the control characters in a string. The templates' own markup and other types are returned unchanged."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return visible(str(value)) if is_text else value


def _is_worth_listing(rule: Rule) -> bool:
    """Return whether to list a rule on the page. A bundled rule is listed only if it was used or changed."""
    if not rule.bundled:
        return True
    return bool(rule.uses or rule.parent or rule.disabled)


def _date_and_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"


def _abbreviate_home(path: str) -> str:
    """Replace the home folder in a path with `~`, so that a shared page doesn't reveal the user's name."""
    home = os.path.expanduser("~")
    is_in_home = path == home or path.startswith(home + os.sep)
    return "~" + path.removeprefix(home) if is_in_home else path
