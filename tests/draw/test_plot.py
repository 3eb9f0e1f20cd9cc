"""`whylate plot`: figures are read back by their axes, and compared with the input's numbers."""

import csv
import re
import statistics
import struct
import subprocess
import zlib

import pytest
from draw.pictures import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    GRID,
    RED,
    STAGES,
    TEXT,
    Picture,
    pipeline,
    write_table,
)
from pytest import approx

ROWS = pipeline(400, stalled=123)
TOTALS = [done - sent for _, sent, _, done in ROWS]
REFERENCE = ["--set", "control_step_ms=20", "--snr-db", "5,12,15,18", "--message-bytes", 2500]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("plot") / "times.csv", STAGES, ROWS)


@pytest.fixture(scope="module")
def plot(whylate):
    return lambda *arguments: Picture(whylate("plot", *arguments, "-o", "-").stdout)


@pytest.fixture(scope="module")
def radio(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("radio")
    program("bin/whylate-nr")(
        *REFERENCE, "--steps", 6, "--trace", folder / "run", "--tables", folder / "t"
    )
    return folder


def rows_of(path, **wanted):
    with open(path, newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


@pytest.mark.sanitized
def test_waterfall_puts_each_hop_at_its_time(plot, table):
    picture = plot(table)
    time = picture.x_axis()
    assert picture.texts[0].startswith("message 123 took 1 ms")
    for name, start, end in ("sent → taken", 0, 100e3), ("taken → done", 100e3, 1e6):
        [(left, right)] = picture.boxes(picture.row(name), fill=GREY)
        assert (time(left), time(right)) == approx((start, end), abs=100)
    typical = picture.boxes(picture.row("a typical message"), fill=GREY)
    assert time(typical[-1][1]) == approx(statistics.median(TOTALS), rel=0.05)
    assert plot(table, "--id", 7).texts[0].startswith("message 7 took")


@pytest.mark.sanitized
def test_shorter_hops_are_folded_and_keep_their_time(plot, tmp_path):
    steps = [1000] * 60
    steps[40] = 40_000
    times = [ROWS[0][1] + sum(steps[:i]) for i in range(61)]
    path = write_table(tmp_path / "wide.csv", [f"s{i}" for i in range(61)], [[1, *times]])
    texts = plot(path, "--hops", 1).texts
    assert texts[texts.index("s40 → s41") + 1] == "40 µs"
    folded = [text for text in texts if text.endswith("other hops")]
    assert all(texts[texts.index(text) + 1] == text.split()[0] + " µs" for text in folded)
    assert sum(int(text.split()[0]) for text in folded) + sum("→" in t for t in texts) == 60


@pytest.mark.sanitized
def test_latency_has_a_dot_for_every_message_in_the_window(plot, table):
    picture = plot(table, "--figure", "latency", "--since", "100ms", "--until", "300ms")
    time, total = picture.x_axis(), picture.y_axis(log=True)
    legend = picture.row("one message") - 10
    dots = sorted(picture.dots(BLUE, legend) + picture.dots(RED, legend))
    assert [time(x) / 1e6 for x, _ in dots] == approx(list(range(100, 300)), abs=0.02)
    assert [total(y) for _, y in dots] == approx(TOTALS[100:300], rel=0.001)
    assert [round(time(x) / 1e6) for x, _ in picture.dots(RED, legend)] == [123]


def test_each_kind_has_its_own_threshold(plot, tmp_path):
    """The quick kind's late message is quicker than any of the slow kind."""
    rows = []
    for number in range(200):
        kind, total = ("bulk", 50_000 + number) if number % 2 else ("ping", 50)
        total = 5_000 if number == 80 else total
        rows += [[number, f"{kind}.in", number * 100_000]]
        rows += [[number, f"{kind}.out", number * 100_000 + total]]
    picture = plot(
        write_table(tmp_path / "kinds.csv", ["stage", "time_us"], rows), "--figure", "latency"
    )
    [(x, y)] = picture.dots(RED, picture.row("one message") - 10)
    assert (picture.x_axis()(x), picture.y_axis(log=True)(y)) == approx((8e9, 5e6), rel=0.002)
    assert "message 80: 5 ms" in picture.texts


def test_a_long_input_keeps_its_one_slow_and_its_one_lost_message(plot, tmp_path):
    rows = pipeline(60_000, stalled=41_000)
    rows[9_000][3] = ""
    picture = plot(write_table(tmp_path / "long.csv", STAGES, rows), "--figure", "latency")
    time, total = picture.x_axis(), picture.y_axis(log=True)
    dots = picture.dots(BLUE, picture.row("incomplete"))
    assert 256 <= len(dots) <= 512
    [(x, y)] = [dot for dot in dots if total(dot[1]) > 81_000]
    assert (time(x), total(y)) == approx((41e9, 1e6), rel=0.004)
    [(left, right)] = picture.boxes(picture.row("incomplete"), fill=RED)
    assert time(left) <= 9e9 <= time(right) < 9.3e9


@pytest.mark.sanitized
def test_lost_records_are_marked_only_where_they_were_lost(plot, data):
    """The rings wrapped, so their beginning is lost."""
    for flags, is_marked in ([], True), (["--since", "80ms"], False):
        picture = plot(data / "latrec/c_wrapped/rings", "--figure", "latency", *flags)
        marks = picture.boxes(picture.row("records lost"), fill=RED)
        assert bool(marks) == is_marked
        assert all(picture.x_axis()(right) < 70e6 for _, right in marks)


@pytest.mark.sanitized
def test_tail_is_the_share_that_took_longer(plot, table):
    picture = plot(table, "--figure", "distribution")
    total = picture.x_axis(log=True)
    share = picture.y_axis(log=True, below=picture.row("100%") - 1)
    [curve] = picture.shapes(stroke=BLUE)
    corners = curve[2:-1:2]
    assert len(corners) > 20
    for x, y in corners:
        least, most = (sum(t > total(x) * near for t in TOTALS) / 400 for near in (1.005, 0.995))
        assert least * 0.999 <= share(y) <= most * 1.001


@pytest.mark.sanitized
def test_hops_show_median_and_slowest(plot, table):
    picture = plot(table, "--figure", "hops")
    time, y = picture.x_axis(log=True), picture.row("taken → done")
    [(median, _)] = picture.boxes(y, stroke=BLUE)
    [slowest] = picture.boxes(y, fill=TEXT)
    assert time(median) == approx(statistics.median_low(r[3] - r[2] for r in ROWS), rel=0.005)
    assert time(sum(slowest) / 2) == approx(900e3, rel=0.005)


@pytest.mark.sanitized
def test_causes_show_their_part_of_all_time(plot, whylate, radio):
    messages = whylate.json("explain", radio / "run", "--worst", 1000)["messages"]
    causes = [cause for each in messages for hop in each["hops"] for cause in hop["causes"]]
    texts = plot(radio / "run", "--figure", "causes").texts
    shares = [text for text in texts if text.endswith("%")][::2]
    names = [text for text in texts if text in {cause["cause"] for cause in causes}]
    assert len(names) >= 3
    for name, share in zip(names, shares, strict=True):
        ns = sum(cause["ns"] for cause in causes if cause["cause"] == name)
        assert float(share[:-1]) == approx(100 * ns / sum(c["ns"] for c in causes), abs=0.51)


@pytest.mark.sanitized
@pytest.mark.parametrize("source", ["run", "t.csv"])
def test_timeline_has_every_block_of_a_frame(plot, radio, source):
    events = rows_of(radio / "t.csv")
    picture = plot(radio / source, "--ue", 0)
    time = picture.x_axis()

    def middles(y, **attributes):
        return [time(sum(box) / 2) for box in picture.boxes(y, **attributes) if box[0] != box[1]]

    frames = rows_of(radio / "t.frames.csv", robot="0", status="delivered")
    assert len(frames) >= 2
    for frame in frames:
        y = picture.row(frame["frame"])
        blocks = [events[int(index)] for index in re.findall(r"\d+", frame["tbs"])]
        slots = {kind: [] for kind in ("tb_new", "tb_retx")}
        for block in blocks:
            slots[block["event"]].append(float(block["t_ms"]) + 0.25)
        assert middles(y, fill=BLUE) == approx(slots["tb_new"], abs=0.1)
        assert middles(y, fill="#ffffff", stroke=RED) == approx(slots["tb_retx"], abs=0.1)
        nacks = {row["t_ms"] for row in events if (row["event"], row["robot"]) == ("nack", "0")}
        failed = [float(block["t_ms"]) + 0.25 for block in blocks if block["t_ms"] in nacks]
        assert middles(y - 10, stroke=RED, stroke_width="1.4")[::2] == approx(failed, abs=0.1)
        assert middles(y, fill=GREEN) == approx([float(frame["end_ms"])], abs=0.1)
        [waiting] = picture.boxes(y, fill=GREY)
        expected = [float(frame["arrival_ms"]), float(blocks[0]["t_ms"])]
        assert [time(x) for x in waiting] == approx(expected, abs=0.1)
        assert f"{float(frame['delay_ms']):g} ms" in picture.texts
    assert middles(picture.row("0"), fill=TEXT)[0] == approx(1.75, abs=0.1)  # the SR at 1.5 ms


@pytest.mark.sanitized
def test_heatmap_has_a_row_for_each_ue_and_a_cell_for_each_sample(plot, radio):
    picture = plot(radio / "run", "--figure", "slots")
    time = picture.x_axis()
    assert [text for text in picture.texts if text.startswith("UE ")] == [
        f"UE {i}" for i in range(4)
    ]
    for ue in range(4):
        samples = rows_of(radio / "t.samples.csv", robot=str(ue))
        for fill, tx, waits in (BLUE, 1, None), ("#ffffff", 2, None), (AMBER, 0, 1), (GRID, 0, 0):
            drawn = [time(x) for x, _ in picture.boxes(picture.row(f"UE {ue}") + 3, fill=fill)]
            expected = [
                float(row["t_ms"])
                for row in samples
                if int(row["tx"]) == tx and waits in (None, int(row["queue_bytes"]) > 0)
            ]
            assert drawn == approx(expected, abs=0.05)


@pytest.mark.sanitized
def test_a_long_slot_trace_is_drawn_around_the_chosen_frame(plot, whylate, program, tmp_path):
    run = tmp_path / "run"
    program("bin/whylate-nr")(
        "--snr-db", ",".join(["15"] * 50), "--message-bytes", 300, "--steps", 15, "--trace", run
    )
    picture = plot(run, "--id", 549)
    assert "UE 49" in picture.texts[0]
    assert picture.boxes(picture.row("549"), fill=GREEN)
    heatmap = plot(run, "--id", 549, "--figure", "slots").texts
    assert "UE 49" in heatmap and "Of the 50 traced UEs, 48 have a row." in heatmap
    refusal = whylate("plot", run, "--until", "1.4s", "-o", "-", status=2).stderr
    assert "at most 2000 slots" in refusal


@pytest.mark.sanitized
def test_png_and_pdf_show_what_the_svg_does(whylate, radio, tmp_path):
    (tmp_path / "leaks").write_text("leak:libfontconfig\n")  # it never frees its configuration
    env = {"LSAN_OPTIONS": f"suppressions={tmp_path}/leaks"}
    for ending in "svg", "png", "pdf":
        whylate("plot", radio / "run", "--format", ending, "-o", f"{tmp_path}/all/", env=env)
    assert len(list((tmp_path / "all").iterdir())) == 3 * 8
    picture = Picture((tmp_path / "all/timeline.svg").read_text())
    words = subprocess.check_output(["pdftotext", "-raw", tmp_path / "all/timeline.pdf", "-"])
    assert "".join(words.decode().split()) == "".join("".join(picture.texts).split())

    # Poppler's rendering of the PDF has each new block where the SVG has it.
    pixels = subprocess.check_output(["pdftoppm", "-r", "192", tmp_path / "all/timeline.pdf"])
    _, size, _, pixels = pixels.split(b"\n", 3)
    width, y = int(size.split()[0]), picture.row("0") + 4
    blocks = picture.boxes(y, fill=BLUE)[:-1]
    assert len(blocks) > 5
    for left, right in blocks:
        at = 3 * (int(2 * y) * width + int(left + right))
        assert list(pixels[at : at + 3]) == approx(list(bytes.fromhex(BLUE[1:])), abs=2)

    png = (tmp_path / "all/timeline.png").read_bytes()
    size = [2 * int(picture.root.get(side)) for side in ("width", "height")]
    assert list(struct.unpack(">II", png[16:24])) == size
    data, at = b"", 8
    while at < len(png):
        length, kind = struct.unpack(">I4s", png[at : at + 8])
        data += png[at + 8 : at + 8 + length] if kind == b"IDAT" else b""
        at += length + 12
    assert len(set(zlib.decompress(data))) > 100  # it is not blank


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "times",
    [
        [[0, 0, 0]],
        [[0, 0, 0], [0, 0, 0]],
        [[0, 1, 2], [9, 9, 7 * 10**18]],
        [[0, 5, 9], [1, "", ""]],
    ],
)
def test_odd_numbers_stay_inside_every_figure(whylate, tmp_path, times):
    rows = [[i, *[t if t == "" else t + ROWS[0][1] for t in row]] for i, row in enumerate(times)]
    whylate("plot", write_table(tmp_path / "odd.csv", STAGES, rows), "-o", f"{tmp_path}/all/")
    files = list((tmp_path / "all").iterdir())
    assert len(files) == 5
    for file in files:
        picture = Picture(file.read_text())
        width, height = (float(picture.root.get(side)) for side in ("width", "height"))
        assert all(0 <= x <= width and 0 <= y <= height for s in picture.shapes() for x, y in s)
        assert not re.search(r"\b(nan|inf)\b", " ".join(picture.texts))


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--figure", "watrfall"], "did you mean 'waterfall'"),
        (["--figure", "slots"], "is not a slot trace"),
        (["--ue", "1"], "is not a slot trace"),
        (["--format", "gif"], "give svg, png or pdf"),
        (["--id", "999"], "no message with the id 999"),
        (["--width", "9"], "from 480 to 4000"),
        (["--theme", "pink"], "light, dark or auto"),
        (["--since", "5"], "a duration such as"),
        (["--since", "2s", "--until", "1s"], "later than --since"),
        (["--since", "1h"], "widen --since and --until"),
    ],
)
def test_a_refusal_says_why_and_keeps_the_old_file(whylate, table, tmp_path, flags, message):
    old = tmp_path / "old.svg"
    old.write_text("kept")
    assert message in whylate("plot", table, *flags, "-o", old, status=2).stderr
    assert old.read_text() == "kept"


@pytest.mark.sanitized
def test_other_refusals(whylate, table, radio):
    def refusal(*arguments):
        return whylate(*arguments, status=2).stderr

    assert "would replace the input" in refusal("report", table, "-o", table)
    assert "end it in .svg" in refusal("plot", table, "-o", table.with_suffix(".jpg"))
    assert "such as 0:0" in refusal("plot", radio / "run", "--ue", "3:9", "-o", "-")
    assert "no downlink" in refusal("plot", radio / "run", "--direction", "dl", "-o", "-")
    assert "no run 4" in refusal("plot", radio / "run", "--run", 4, "-o", "-")


@pytest.mark.sanitized
def test_the_branch_that_held_a_message_up_is_drawn(whylate, build, plot, tmp_path):
    """Each message has two parts, which one thread packs. The first part of 20 takes 5 ms."""
    lines = []
    for number in range(40):
        now = 10**9 + number * 10**7
        lines += [f"a {now} stage begin {number}"]
        for part in 1000 + number, 2000 + number:
            lines += [f"a {now + part // 1000} link - {number} {part}"]
        lines += [
            f"a {now + 10} stage put {1000 + number}",
            f"a {now + 20} stage put {2000 + number}",
        ]
        for part in 1000 + number, 2000 + number:
            lines += [f"b {now + 1_000} stage take {part}"]
            now += 5_001_000 if part == 1020 else 3_000
            lines += [f"b {now} stage packed {part}"]
    script = "\n".join(lines) + "\n"
    run = tmp_path / "run"
    whylate("record", "-q", "--no-switches", "-o", run, "--", build / "tests/script", input=script)
    texts = plot(run).texts
    assert texts[1].startswith("Late between take and packed")
    assert texts[texts.index("› other branch: take → packed") + 1] == "5 ms"
