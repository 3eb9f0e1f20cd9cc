"""The report's links, search, tips and zoom, driven in Chromium and Firefox at two widths."""

import re
import shlex

import pytest
from draw.browser import CLASHES, ENTER
from draw.pictures import STAGES, Picture, pipeline, write_table
from pytest import approx

SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('svg text, p, td, li')]
    .filter(e => (e.closest('svg') ?? e).checkVisibility())
    .map(e => parseFloat(getComputedStyle(e).fontSize)
        * (m => m ? Math.hypot(m.a, m.b) : 1)(e.getScreenCTM?.())))"""
CUT_FIGURES = (
    "[...document.querySelectorAll('figure')].filter(e => e.scrollWidth > e.clientWidth).length"
)
FIGURES_WITHOUT_VALUES = """[...document.querySelectorAll('svg:not([data-plot])')]
    .filter(e => !e.querySelector('[data-tip]')).length"""
OPENED = "document.querySelector('details[open]:target')?.dataset.id"


def place_of_dot(browser, id):
    """Where the figure that is shown has that message's dot, by the page's list of dots."""
    box = browser.box("[data-plot]")
    plot, width = browser.value(
        "(e => [e.dataset.plot, e.viewBox.baseVal.width])([...document.querySelectorAll("
        "'[data-plot]')].find(e => e.getBoundingClientRect().width))"
    )
    left, top, right, bottom, low, high = map(float, plot.split())
    rows = [line.split("\t") for line in browser.texts("#dots")[0].splitlines()]
    start, height = max(((int(r[0]), int(r[1])) for r in rows if r[5] == id), key=lambda r: r[1])
    x = left + (start - low) / (high - low) * (right - left)
    y = bottom - height / 10_000 * (bottom - top)
    return box["x"] + x * box["width"] / width, box["y"] + y * box["width"] / width


@pytest.fixture(scope="module")
def pages(whylate, real_inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, path in real_inputs.items():
        whylate("report", path, "--worst", 2, "-o", folder / f"{name}.html")
    return folder


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("name", ["demo", "5g", "ros2", "simulation", "slots"])
@pytest.mark.parametrize("driver", ["browser", "firefox"])
def test_real_pages_can_be_read_and_driven(request, pages, driver, name, width):
    browser = request.getfixturevalue(driver)
    browser.open(pages / f"{name}.html", width=width)
    headline = browser.texts("h1")[0]
    worst = re.search(r"message (\S+) took", headline)[1]
    assert headline.startswith("UE ") == (name == "slots")
    assert browser.value(CLASHES) == []
    assert browser.value(SMALLEST_TEXT) >= 10.99
    assert browser.value(CUT_FIGURES) == 0
    assert browser.value("document.documentElement.scrollWidth") <= width

    other = browser.value("[...document.querySelectorAll('details[data-id]')].at(-1).dataset.id")
    browser.click("#id")
    browser.press(("Message " if width < 500 else "") + other + ENTER)
    assert browser.value(OPENED) == other
    browser.click("main > p > a[href$=m0]")
    assert browser.value(OPENED) == worst
    for link in browser.texts("#incidents li a:not(.elsewhere)")[:1]:
        browser.click("#incidents li a:not(.elsewhere)")
        assert f"message {browser.value(OPENED)}" == link
    browser.point(place_of_dot(browser, worst), press=True)
    assert browser.value(OPENED) == worst
    browser.value("document.forms[0].reset()")
    browser.click("#id")
    browser.press("9" * 9 + ENTER)
    assert "--id 999999999 " in browser.texts("#found code")[0]
    assert browser.value(FIGURES_WITHOUT_VALUES) == 0
    browser.click("main > figure [data-tip]")
    assert re.search(r"\d (ps|ns|µs|ms)", browser.texts("#tip")[0])
    browser.click("#zoom-in")
    assert "--since" in browser.texts("#window code")[0]
    assert browser.value(CLASHES) == []


@pytest.fixture(scope="module")
def stall(whylate, build, tmp_path_factory):
    """One thread serves a message every 100 µs in 10 µs, but takes 3 ms for message 200. The next
    waits behind it, and 2 ms more elsewhere, so it is the worst."""
    lines = []
    free = 0
    for number in range(600):
        sent = number * 100_000
        taken = max(sent + 1_000, free + 100)
        free = taken + {200: 3_000_000, 450: 500_000}.get(number, 10_000 + number % 7)
        seen = free + (2_000_000 if number == 201 else 1_000)
        stamps = (sent, "sent", 0), (taken, "taken", 1), (free, "done", 1)
        for ns, stage, thread in (*stamps, (seen, "seen", 3 if number == 201 else 2)):
            lines.append((ns, f"{thread} {10**9 + ns} stage {stage} {number}\n"))
    path = tmp_path_factory.mktemp("stall") / "a stall"
    script = "".join(line for _, line in sorted(lines))
    whylate("record", "-q", "--no-switches", "-o", path, "--", build / "tests/script", input=script)
    return path


@pytest.mark.parametrize(("driver", "width"), [("browser", 1280), ("firefox", 390)])
def test_a_spike_opens_its_message_and_another_gives_the_command(
    request, whylate, report, stall, tmp_path, driver, width
):
    browser = request.getfixturevalue(driver)
    browser.open(report(stall), width=width)
    browser.point(place_of_dot(browser, "450"))
    assert browser.texts("#tip")[0].startswith("message 450 took 502 µs, from 45.0")
    browser.point(place_of_dot(browser, "450"), press=True)
    assert browser.value(OPENED) == "450"
    browser.point(place_of_dot(browser, "50"), press=True)
    picked = re.match(r"Message (\d+) took 12 µs", browser.texts("#picked")[0])[1]
    whylate(*shlex.split(browser.texts("#picked code")[0])[1:], cwd=tmp_path)
    assert f"<h1>message {picked} took 12 µs" in (tmp_path / "message.html").read_text()
    browser.click("#distribution [data-tip]")
    assert re.match(r"\d+ took .* 600 took at least", browser.texts("#tip")[0])


@pytest.mark.parametrize(("driver", "width"), [("browser", 1280), ("firefox", 390)])
def test_dots_that_overlap_stand_for_the_worst_of_them(request, report, tmp_path, driver, width):
    """The page holds five messages that lie within a pixel, and only the worst of three more."""
    browser = request.getfixturevalue(driver)
    rows = pipeline(4_000, stalled=None)
    for number, row in enumerate(rows[1_998:2_003]):
        row[3] += 50_000_000 - 200_000 * abs(number - 2)
    for number, row in enumerate(rows[999:1_002]):
        row[3] += 5_000_000 - 50_000 * abs(number - 1)
    browser.open(
        report(write_table(tmp_path / "near.csv", STAGES, rows), "--worst", 5), width=width
    )
    assert len(browser.texts("#worst summary")) >= 5
    for right, down in (-1, 0), (1, 0), (0, -1), (0, 1), (1, 1):
        x, y = place_of_dot(browser, "2000")
        browser.point((x + right, y + down), press=True)
        assert browser.value(OPENED) == "2000"
        x, y = place_of_dot(browser, "1000")
        browser.point((x + right, y + down))
        assert browser.texts("#tip")[0].startswith("message 1000 ")


def test_a_drag_zooms_to_the_messages_between_its_ends(browser, whylate, report, stall, tmp_path):
    browser.open(report(stall))
    (left, y), (right, _) = place_of_dot(browser, "400"), place_of_dot(browser, "500")
    browser.point((left, y), (right, y), press=True)
    zoomed = Picture(
        browser.value(
            "new XMLSerializer().serializeToString(document.querySelector('[data-plot]'))"
        )
    )
    ticks = [(float(e.get("x")), e.text) for e in zoomed.labels if "\u00a0" in (e.text or "")]
    assert [text for _, text in ticks][1:4] in (
        ["44\u00a0ms", "46\u00a0ms", "48\u00a0ms"],
        ["42\u00a0ms", "44\u00a0ms", "46\u00a0ms"],
    )
    at = {text[:2]: x for x, text in ticks}
    late = browser.value("document.querySelector('[data-part=late]').getAttribute('d')")
    assert float(late[1:].split()[0]) == approx((at["44"] + at["46"]) / 2, abs=0.01)
    whylate(*shlex.split(browser.texts("#window code")[0])[1:], cwd=tmp_path)
    count = re.search(r"<dt>messages<dd>(\d+)", (tmp_path / "window.html").read_text())[1]
    assert int(count) == approx(100, abs=2)
    browser.click("#zoom-out")
    browser.click("#zoom-out")
    assert browser.texts("#window") == [""]


@pytest.mark.sanitized
def test_the_message_that_is_blamed_is_a_link_and_a_lane(browser, whylate, report, stall):
    browser.open(report(stall, "--worst", 1))
    assert browser.texts("h1")[0].startswith("message 201 took")
    assert browser.texts(".verdict a") == ["message 200"]
    browser.click(".verdict a")
    assert browser.value(OPENED) == "200"
    assert "Late between taken and done" in browser.texts(":target p")[0]
    assert browser.texts("#incidents time") == ["At 20.001 ms,", "At 45.001 ms,"]

    browser.open(report(stall))
    assert not any("message 202 " in text for text in browser.texts("#worst summary"))

    picture = Picture(whylate("plot", stall, "--id", 210, "-o", "-").stdout)
    lane = "› message 200: taken → done"
    assert picture.texts[picture.texts.index(lane) + 1] == "3 ms"
    [(left, right)] = picture.boxes(picture.row(lane), fill="#a9b1ba")
    assert [picture.x_axis()(x) for x in (left, right)] == approx([-999e3, 2001e3], abs=1e3)


@pytest.mark.sanitized
def test_every_spike_of_a_long_input_keeps_its_dot(report, tmp_path):
    rows = pipeline(45_000, stalled=None)
    for row in rows[::1_000]:
        row[3] += 500_000
    page = report(write_table(tmp_path / "long.csv", STAGES, rows)).read_text()
    dots = [
        line.split("\t") for line in re.search('id="dots".*?>(.*?)<', page, re.S)[1].splitlines()
    ]
    assert 5_000 <= len(dots) <= 10_000
    assert [int(dot[5]) for dot in dots if dot[2] == "1"] == list(range(0, 45_000, 1_000))


def test_a_link_opens_the_row_that_an_incident_blames(browser, report, real_inputs):
    """Six rows have the id 217 and one start. The worst was late in another hop than the one that
    began the incident."""
    browser.open(report(real_inputs["5g"]))
    blamed = re.search(r"in (.*) → (.*) of message 217", browser.texts("#incidents ol li")[0])
    browser.click("#incidents ol li a")
    assert browser.texts(":target p")[0].startswith(f"Late between {blamed[1]} and {blamed[2]}")
    assert not browser.texts("#incidents a.elsewhere")


def test_the_worst_journeys_have_different_roots(whylate, report, real_inputs):
    """The mesh has three stalls, each with dozens of victims."""
    page = report(real_inputs["simulation"]).read_text()
    listed = re.findall('data-id="(\\d+)"', page.split("Other messages")[0])
    roots = [
        whylate.json("explain", real_inputs["simulation"], "--id", id)["messages"][0]["verdict"]
        for id in listed
    ]
    stalls = whylate.json("summary", real_inputs["simulation"])["incidents"]
    assert sorted(v["root"]["role"] for v in roots) == sorted(i["root"]["role"] for i in stalls)


def test_the_page_begins_with_the_terminals_picture(browser, whylate, report, stall):
    browser.open(report(stall, "--id", 210))
    figure = browser.texts("main > figure > svg:first-child text")
    table = whylate("explain", stall, "--id", 210).stdout.split("\n\n")[2].splitlines()[1:]
    for name, time, *_ in (re.split("  +", row.strip()) for row in table):
        assert figure[figure.index(name.replace("└", "›")) + 1] == time
    assert len(table) == 4


def test_a_cycle_that_began_late_leads_the_page(browser, whylate, build, report, tmp_path):
    """Each cycle is quick, but 30 are missed after number 99."""
    lines = []
    for cycle in range(200):
        ns = 10**9 + (cycle + 30 * (cycle >= 100)) * 10**6
        lines += [f"loop {ns} stage wake {cycle}", f"loop {ns + 9000} stage act {cycle}"]
    script = "\n".join(lines) + "\n"
    flags = ["-q", "--no-switches", "-o", tmp_path / "run"]
    whylate("record", *flags, "--", build / "tests/script", input=script)
    browser.open(report(tmp_path / "run"))
    assert browser.texts("h1") == [whylate("explain", tmp_path / "run").stdout.splitlines()[0]]
    assert browser.texts("h1")[0].startswith("cycle 100 began 30 ms late")
    assert "30 missed" in browser.texts("#incidents")[0]


def test_a_deadlock_is_listed_and_drawn(browser, program, report, tmp_path):
    program("tests/scenes")("ring", tmp_path / "run")
    browser.open(report(tmp_path / "run", "--id", 101), width=390)
    circle = browser.value("document.querySelector('.verdict').innerText").splitlines()
    assert circle[0] == "The trace ends in a deadlock of 5 links:" and len(circle) == 6
    lanes = [t for t in browser.texts("main > figure > svg:last-child text") if t.startswith("›")]
    assert " ".join(lane.split()[1] for lane in lanes[1:]) == "r3, r2, r1, dram, source,"
    assert browser.value(CLASHES) == []
