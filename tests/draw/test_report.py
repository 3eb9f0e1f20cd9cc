"""`whylate report`: the page's size and content, and its behaviour in real Chromium."""

import os
import random
import re
import shutil

import pytest
from draw.browser import ENTER, TAB, Browser
from draw.pictures import STAGES, Picture, pipeline, write_table

MARKUP = ["<script>document.title=1</script>", '"><img src=x>', "</svg>&amp;%s%n\x01\u202e"]

# Labels of one figure that overlap, or stick out of it, as the browser has set them.
CLASHES = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const boxes = [...svg.querySelectorAll('text')]
        .map(e => [e.textContent, e.getBoundingClientRect()]);
    return boxes.filter(([, a], i) => a.left < frame.left || a.right > frame.right + 1
        || a.bottom > frame.bottom || boxes.some(([, b], j) => j < i && a.left < b.right - 1
        && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3)).map(([t]) => t);
})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def report(whylate, tmp_path):
    def write(*arguments):
        whylate("report", *arguments, "-o", tmp_path / "report.html")
        return tmp_path / "report.html"

    return write


@pytest.fixture
def table(tmp_path):
    rows = pipeline(400, stalled=123)
    rows[50][3] = ""
    return write_table(tmp_path / "times.csv", STAGES, rows)


def test_the_answer_and_the_doubt_come_first(browser, report, table):
    browser.open(report(table))
    assert browser.texts("h1")[0].startswith("message 123 took 1 ms")
    assert browser.texts(".verdict")[0].startswith("Late between taken and done")
    assert browser.texts("dd")[:3] == ["400", "399", "1"]
    assert browser.texts("#doubt li") == [
        "1 incomplete, last seen at taken, such as message 50",
        "1 message incomplete, and not timed; 1 may be later than any that is. "
        "--id shows how far one came.",
    ]
    assert browser.value("document.querySelector('#incidents summary').offsetTop") < 900
    sections = browser.value("[...document.querySelectorAll('section')].map(e => e.id)")
    assert sections == ["doubt", "incidents", "latency", "distribution", "hops", "causes", "worst"]
    assert len(browser.texts("#worst details svg")) == 10
    assert browser.value("performance.getEntriesByType('resource').length") == 0
    assert browser.complaints() == []


def test_the_keyboard_opens_a_journey(browser, report, table):
    browser.open(report(table))
    while browser.value("document.activeElement.textContent") != "Worst journeys":
        browser.press(TAB)
        assert browser.value("document.activeElement.tagName") == "A"
    for key in ENTER, TAB, TAB:
        browser.press(key)
    second = "document.querySelectorAll('#worst svg')[1].checkVisibility()"
    assert not browser.value(second)
    assert browser.value("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    browser.press(ENTER)
    assert browser.value(second)


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize(
    ("scheme", "flags", "is_dark"),
    [("light", [], False), ("dark", [], True), ("dark", ["--theme", "light"], False)],
)
def test_all_text_has_contrast(browser, report, table, scheme, flags, is_dark):
    browser.open(report(table, *flags), scheme)
    paper = browser.value("getComputedStyle(document.body).backgroundColor")
    assert browser.value("getComputedStyle(document.querySelector('svg rect')).fill") == paper
    assert (luminance(paper) < 0.1) == is_dark
    inks = browser.value(
        "[...document.querySelectorAll('text, p, a, h1, dt, li')].map(e => "
        "getComputedStyle(e)[e.tagName == 'text' ? 'fill' : 'color'])"
    )
    for ink in set(inks):
        darker, lighter = sorted([luminance(ink), luminance(paper)])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, ink


def test_names_stay_text(browser, whylate, report, tmp_path):
    rows = [[f"<b>{number}", *times] for number, *times in pipeline(30, stalled=3)]
    path = write_table(tmp_path / "<i>.csv", MARKUP, rows)
    flags = ["--time-columns", ",".join(MARKUP)]
    browser.open(report(path, *flags))
    assert browser.texts("script, img, b, i") == []
    assert browser.texts("h1")[0].startswith("message <b>3 took")
    assert browser.texts("tbody th")[0].strip() == f"{MARKUP[0]} → {MARKUP[1]}"
    assert re.search("</svg>&amp;%s%n[ ?][?]: it took", browser.texts(".verdict")[0])
    assert "<i>.csv" in browser.value("document.title")
    picture = Picture(whylate("plot", path, *flags, "-o", "-").stdout)
    assert any(MARKUP[1] in text for text in picture.texts)


@pytest.mark.parametrize("name", ["edaf/uplink.csv", "latrec/b_full_path/rings", "slots"])
def test_labels_of_real_inputs_do_not_clash(browser, report, program, data, tmp_path, name):
    path = data / name
    if name == "slots":
        path = tmp_path / name
        program("bin/whylate-nr")(
            "--snr-db", "5,12,15", "--message-bytes", 9000, "--steps", 5, "--trace", path
        )
    browser.open(report(path, "--worst", 2), width=400)
    browser.value("document.querySelectorAll('details').forEach(e => e.open = true)")
    assert browser.value(CLASHES) == []
    assert browser.value("document.documentElement.scrollWidth") <= 400
    assert len(browser.texts("#slots svg")) == (2 if name == "slots" else 0)


@pytest.mark.sanitized
def test_loss_is_shown(report, data):
    page = report(data / "latrec/c_wrapped/rings").read_text()
    assert re.search(r'id="doubt" class="some".*<li>\S+ lost [\d,]+ of [\d,]+ records', page, re.S)


@pytest.mark.sanitized
def test_nothing_late_and_nothing_counted_are_different_answers(report, tmp_path):
    path = write_table(tmp_path / "even.csv", STAGES, pipeline(50, stalled=None))
    page = report(path).read_text()
    assert "Nothing was late" in page and "None: no loss" in page
    assert "50 messages were late" in report(path, "--late", "1us").read_text()
    assert "<h1>No message began in this time" in report(path, "--since", "1h").read_text()


def test_the_page_stays_under_5_mb(report, tmp_path):
    """Many journeys of many hops, whose names are long and grow fivefold when escaped."""
    generator = random.Random(1)
    rows = []
    for number, start, *_ in pipeline(150, stalled=None):
        steps = [generator.randrange(1, 3000) for _ in range(250)]
        rows.append([number, *(start + sum(steps[:i]) for i in range(250))])
    path = write_table(tmp_path / "wide.csv", ['"' * 200 + f"s{i}" for i in range(250)], rows)
    page = report(path, "--worst", 100, "--hops", 200, "--late", "1us")
    assert 3_000_000 < page.stat().st_size < 5_000_000
    assert "left out, to keep the page small" in page.read_text()
    assert page.read_text().endswith("</html>\n")
