"""`whylate report`: the page's size and content, and its behaviour in real Chromium."""

import csv
import random
import re

import pytest
from draw.browser import CLASHES, ENTER, TAB
from draw.pictures import GREY, STAGES, Picture, pipeline, write_table

MARKUP = ["<script>document.title=1</script>", '"><img src=x>', "</svg>&amp;%s%n\x01\u202e"]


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
    assert [text.strip() for text in browser.texts(".doubt td")] == [
        "serious",
        "1",
        "message incomplete, and not timed; 1 may be later than any that is"
        "last seen at taken, such as message 50",
        "--id shows how far one came",
    ]
    assert browser.value("document.querySelector('#incidents li').offsetTop") < 900
    sections = browser.value("[...document.querySelectorAll('section')].map(e => e.id)")
    assert sections == ["incidents", "latency", "distribution", "hops", "causes", "worst"]
    assert len(browser.texts("#worst details figure")) == 10
    assert browser.value("performance.getEntriesByType('resource').length") == 0
    assert browser.complaints() == []


def test_the_keyboard_opens_a_journey(browser, report, table):
    browser.open(report(table))
    while browser.value("document.activeElement.textContent") != "Worst journeys":
        browser.press(TAB)
        assert browser.value("document.activeElement.tagName") == "A"
    for key in ENTER, TAB, TAB:
        browser.press(key)
    second = "document.querySelectorAll('#worst figure')[1].checkVisibility()"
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
    assert browser.texts("main script, img, b, i") == []
    browser.click("#id")
    browser.press("<b>x" + ENTER)
    assert browser.texts("#found code")[0].endswith(" --id '<b>x' -o message.html")
    assert browser.texts("b") == browser.complaints() == []
    assert browser.texts("h1")[0].startswith("message <b>3 took")
    assert browser.texts("#hops tbody th")[0].strip() == f"{MARKUP[0]} → {MARKUP[1]}"
    assert re.search("</svg>&amp;%s%n[ ?][?]: it took", browser.texts(".verdict")[0])
    assert "<i>.csv" in browser.value("document.title")
    picture = Picture(whylate("plot", path, *flags, "-o", "-").stdout)
    assert any(MARKUP[1] in text for text in picture.texts)


@pytest.mark.sanitized
def test_loss_is_shown(report, data):
    page = report(data / "latrec/c_wrapped/rings").read_text()
    assert re.search(
        r'"doubt some".*>records lost<div.*?>\S+ lost [\d,]+ of [\d,]+ records', page, re.S
    )


@pytest.mark.sanitized
def test_a_window_keeps_the_baseline_of_the_whole_input(report, tmp_path):
    rows = pipeline(400, stalled=None)
    for row in rows[100:110]:
        row[3] = row[1] + 900_000
    path = write_table(tmp_path / "burst.csv", STAGES, rows)
    page = report(path, "--since", "100ms", "--until", "110ms").read_text()
    assert re.search(r"<h1>message 10\d took 900 µs; typical is (69|70)", page)
    assert "<dt>messages<dd>10<" in page and "10 messages were late" in page
    assert "was not late" not in page


@pytest.mark.sanitized
def test_times_under_a_nanosecond_are_shown(whylate, report, tmp_path):
    rows = [[n, n * 10_300, n * 10_300 + 150, n * 10_300 + 400] for n in range(50)]
    rows[20][3] += 500
    path = write_table(tmp_path / "ps.csv", ["sent_ps", "taken_ps", "done_ps"], rows)
    page = report(path).read_text().split("<script>")[0]
    assert "<h1>message 20 took 900 ps; typical is 400 ps" in page
    assert "<dt>median<dd>400 ps" in page and "<td>250 ps<td>750 ps<td>750 ps" in page
    assert not re.search(r"\b0 ns", page)
    picture = Picture(whylate("plot", path, "-o", "-").stdout)
    [(left, right)] = picture.boxes(picture.row("taken_ps → done_ps"), fill=GREY)
    assert [picture.x_axis()(x) for x in (left, right)] == pytest.approx([0.15, 0.9], abs=0.001)
    for table, column, times in (
        ("journeys", "total_ps", {400, 900}),
        ("hops", "ps", {150, 250, 750}),
    ):
        text = whylate("export", path, "--table", table, "--format", "csv", "-o", "-").stdout
        assert {int(row[column]) for row in csv.DictReader(text.splitlines())} == times


@pytest.mark.sanitized
def test_a_comparison_has_a_page(browser, whylate, tmp_path):
    rows = pipeline(400, stalled=None)
    before = write_table(tmp_path / "before.csv", STAGES, rows)
    after = write_table(tmp_path / "<b>.csv", STAGES, [[*r[:3], r[3] + 455_000] for r in rows])
    page = tmp_path / "diff.html"
    assert "slower" in whylate("diff", before, after, "-o", page).stdout
    browser.open(page, width=390)
    assert browser.texts("h1") == ["Something moved beyond noise"]
    cells = [text.strip() for text in browser.texts("main > .wide tbody :is(th, td)")]
    name, was, now, change = cells[cells.index("taken → done, p50") :][:4]
    assert (was[:2], now, change) in [(start, "500 µs", "slower") for start in ("44", "45")]
    assert name in browser.texts("svg text") and "sent → taken, p50" not in cells
    assert browser.value(CLASHES) == browser.texts("b") == []
    assert ".html" in whylate("diff", before, after, "-o", before, status=2).stderr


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


def text_of(page):
    return re.sub("<[^>]*>", "", page.read_text())


def test_two_journeys_with_one_id_are_told_apart(report, data):
    text = text_of(report(data / "edaf/uplink.csv"))
    assert "Its worst is another message 217." in text
    assert not re.search(r"of message (\d+) \([^)]*\)\. Its worst is message \1\.", text)
    assert "from send.timestamp to gtp.out.timestamp or receive.timestamp." in text
