import os
import shutil
from contextlib import closing
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from repositories import make_repository
from runs.tasks import chatter, save, task, teach

from tersely import Session
from tersely.cli import main
from tersely.report.plots import Amounts, build_chart
from tersely.report.samples import MAX_LINES, recent_samples
from tersely.report.savings import Scope, read_savings
from tersely.rules.pool import Pool
from tersely.rules.schema import Rule
from tersely.store import Store

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
HOSTILE = "\"'></li></style><script>document.title='run'</script><img src=x.png><link rel=stylesheet href=x.css>{{7*7}}"


@pytest.fixture
def store(home):
    with closing(Store(str(home))) as store:
        yield store


@pytest.fixture
def write(tmp_path):
    def run(*options):
        path = tmp_path / "page.html"
        assert main(["report", "-o", str(path), *options]) == 0
        return path

    return run


def observe(command, output, **options):
    with Session(**options) as session:
        return session.observe(command, output, 0)


def test_commands_and_outputs_appear_only_when_asked_for(write):
    observe("indexer --client=initech", chatter() + "owner is Initrode\n")
    words, page = ("initech", "Initrode", "shard_41"), write().read_text("utf-8")
    assert "indexer" in page and not any(word in page for word in words)
    path = write("--outputs")
    assert all(word in path.read_text("utf-8") for word in words)
    assert os.name == "nt" or not path.stat().st_mode & 0o077


def test_secrets_are_masked_on_both_sides_and_reasons_stay_with_their_lines(write, store):
    teach()
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    key = f"-----BEGIN PRIVATE KEY-----\r\n{body}\r\n{body[::-1]}\r\n-----END PRIVATE KEY-----\r\n"
    coloured = f"{TOKEN[:9]}\x1b[31m{TOKEN[9:]}\x1b[0m\n"
    observe(f"indexer build --token {TOKEN}", key + coloured + " " * 490 + f"x {TOKEN}\n" + chatter())
    page = write("--outputs").read_text("utf-8")
    assert not [secret for secret in (TOKEN[:7], TOKEN[9:], body, body[::-1]) if secret in page]
    [sample] = recent_samples(store, Scope(), 1)
    removed = max((passage for passage in sample.original if passage.rule), key=lambda passage: len(passage.lines))
    assert removed.lines[0].startswith(f"Indexing shard_{removed.first - 7}.dat")
    assert not set(removed.lines) & set(sample.shown)


def test_a_secret_stays_masked_when_the_words_that_named_it_are_gone(store):
    id = store.originals.begin("/p", "s", "indexer", "indexer", 0)
    store.originals.append(id, "DB_PASSWORD=hunter2-blue\n", "as above, but hunter2-blue\n", [])
    assert recent_samples(store, Scope(), 5)[0].shown == ["as above, but [masked]"]


@pytest.mark.parametrize("cut", [6, 20, 34])
def test_a_secret_that_a_terminal_wrapped_is_masked_on_both_lines(store, cut):
    first = f"using {TOKEN[:cut]}".rjust(80, ".")
    observe("indexer build", f"{first}\n{TOKEN[cut:]} to log in\n{chatter()}")
    [sample] = recent_samples(store, Scope(), 5)
    for lines in sample.original[0].lines, sample.shown:
        assert lines[0].endswith("using [masked]") and lines[1] == "[masked] to log in"


def test_the_latest_changed_outputs_of_the_project_are_shown_up_to_a_limit(store, tmp_path):
    make_repository(tmp_path)
    for command, output in ("old", chatter()), ("long", chatter(lines=MAX_LINES + 5)), ("unchanged", "ok\n"):
        observe(command, output, project=tmp_path)
    observe("elsewhere", chatter())
    [sample] = recent_samples(store, Scope(project=str(tmp_path)), 1)
    assert (sample.command, sample.cut) == ("long", True)
    assert sum(len(passage.lines) for passage in sample.original) == MAX_LINES


@given(st.dictionaries(st.integers(0, 1500), st.tuples(st.integers(0, 10**9), st.integers(0, 10**9)), min_size=1))
def test_the_plot_holds_every_token_and_every_bar_fits(rows):
    start = date(2024, 1, 1)
    days = {str(start + timedelta(n)): Amounts(saved - spent, spent) for n, (saved, spent) in rows.items()}
    plot = build_chart(days)
    assert sum(bar.net_saved for bar in plot.bars) == sum(day.net_saved for day in days.values())
    assert len(plot.bars) < 100 and 0 in plot.axis.ticks and len(plot.axis.ticks) <= 7
    assert all(0 <= plot.axis.y(bar.net_saved + bar.charged) <= plot.axis.y(bar.net_saved) <= 100 for bar in plot.bars)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.mark.services
@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_in_a_browser_it_loads_nothing_and_hostile_text_is_text(browser, write, store, tmp_path, width, scheme):
    main(["learn", str(save(tmp_path / "a.jsonl", [task(0)])), "--jobs", "1"])
    Pool(store).put(Rule(name="<b>x</b>", label=HOSTILE, programs=["x"], strip=[HOSTILE], uses=99))
    observe(f"indexer build {HOSTILE}", f"{HOSTILE}\n\u202e\udcff{'w' * 400}\n{chatter()}", project=f"/{HOSTILE}")
    # With the page's own policy off, so that it can't hide a fault in the escaping.
    page = browser.new_page(
        viewport={"width": width, "height": 800}, color_scheme=scheme, bypass_csp=True, offline=True
    )
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := write("--outputs").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert requests == [url] and page.title() == "What tersely saved"
    assert page.locator("script, img, b, body link").count() == 0
    for place in "#projects", "#pool", ".sample > summary", ".original", ".shown":
        assert HOSTILE in page.inner_text(place)
    assert r"\u202e\udcff" in page.inner_text(".original")
    assert "lines removed" in page.inner_text(".removed summary")
    assert page.inner_text("#net") == f"{read_savings(store, Scope()).total.net_saved:,}"
    assert page.locator("#days rect").bounding_box()["height"] > 50
    assert page.locator("#retention circle").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    left, right = (page.locator(side).bounding_box() for side in (".original", ".shown"))
    assert (left["y"] == right["y"]) == (width > 1000)


@pytest.mark.services
def test_in_a_browser_an_empty_store_says_how_to_start(browser, write, home):
    page = browser.new_page(offline=True)
    page.goto(write("--outputs").as_uri())
    assert "tersely init HOST" in page.inner_text("main") and page.locator("svg").count() == 0
    assert not home.exists()
