"""The terminal's answer fits, folds what does not matter, and agrees with its sentences and with
the figure. Its suggested command shows what was promised."""

import csv
import random
import re
import shlex
import subprocess
import unicodedata

import pytest
from draw.pictures import Picture, write_table

pytestmark = pytest.mark.sanitized

INPUTS = ["demo", "5g", "ros2", "simulation", "slots"]
TIME = r"[\d.]+ (?:ps|ns|µs|ms|s)\b"
WATERFALL = ["--figure", "waterfall", "--no-title", "--width", 2000]
MS = 1_000_000
START = 10**18


def columns_of(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


def usual(whylate, *arguments, columns=""):
    return whylate(*arguments, env={"COLUMNS": columns}).stdout


def rows_of(text):
    """The cells of the first table of hops."""
    table = text[text.index("\n  hop ") + 1 :].split("\n\n")[0]
    return [re.split(r"  +", line.strip()) for line in table.splitlines()[1:]]


def follow(whylate, text):
    [command] = re.findall(r"^Next: whylate (.*)", text, re.M)
    line = f"{shlex.quote(str(whylate.path))} {command}"
    return subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def record(whylate, build, tmp_path):
    """From (thread, ms, kind, name, id) and more words, as tests/record/script.c takes them."""

    def run(lines):
        script = "".join(
            f"{thread} {10**9 + round(ms * MS)} {' '.join(map(str, rest))}\n"
            for thread, ms, *rest in sorted(lines, key=lambda line: line[1])
        )
        flags = ["-q", "--no-switches", "-o", tmp_path / "a run"]
        whylate("record", *flags, "--", build / "tests/script", input=script)
        return tmp_path / "a run"

    return run


@pytest.mark.parametrize("columns", ["", "80"])
@pytest.mark.parametrize("name", INPUTS)
def test_real_answers_fit(whylate, real_inputs, name, columns):
    path = real_inputs[name]
    commands = [["explain", path, "--worst", 3], ["summary", path], ["info", path]]
    commands += [["explain", path, "--all"], ["summary", path, "--all"], ["diff", path, path]]
    for command in commands if not columns else commands[:2]:
        for line in usual(whylate, *command, columns=columns).splitlines():
            assert columns_of(line) <= int(columns or 100) or line.startswith("Next: "), command


def test_help_and_doctor_fit(whylate):
    commands = re.findall(r"^  (\w+) ", whylate("--help").stdout.split("Commands:")[1], re.M)
    for arguments in [["doctor"], *([command, "--help"] for command in commands)]:
        assert max(map(columns_of, usual(whylate, *arguments).splitlines())) <= 100, arguments


def test_long_and_wide_names_fit_and_are_all_there(whylate, tmp_path):
    stages = ["受信" * 40, "x" * 300, "a long name " * 12 + "end"]
    rows = [[n, START + n * MS, START + n * MS + 9, START + n * MS + 20] for n in range(40)]
    rows[7][3] += 5000
    path = write_table(tmp_path / "wide.csv", stages, rows)
    for command in ("explain", "summary"):
        text = usual(whylate, command, path, "--all")
        lines = [line for line in text.splitlines() if not line.startswith("Next: ")]
        assert max(map(columns_of, lines)) <= 100
        assert text[text.index("\n  hop ") :].split("\n\n")[0].count("受") == 40


def test_a_wrapped_answer_has_the_same_words(whylate, real_inputs):
    def sentences(text):
        return text[: text.index("\n  hop ")].split()

    for command in ("explain", "summary"):
        wrapped = usual(whylate, command, real_inputs["5g"])
        assert sentences(wrapped) == sentences(whylate(command, real_inputs["5g"]).stdout)
        assert not re.search(r"\d\n +(µs|ms|s)\b", wrapped)


def test_common_parts_of_names_go_and_are_named(whylate, real_inputs):
    text = usual(whylate, "explain", real_inputs["5g"])
    assert text.index("message 217 took") < text.index("cycle ")
    assert rows_of(text)[0][0] == "send → rlc.reassembled (first segment)"
    assert 'Stages are named without ".timestamp".' in text
    whole = usual(whylate, "explain", real_inputs["5g"], "--all")
    assert rows_of(whole)[0][0].startswith("send.timestamp")


def test_a_part_that_tells_stages_apart_stays(whylate, tmp_path):
    stem = "the_first_stage_of_this_pipeline_with_a_long_name"
    stages = [f"{stem}.time", stem, "the_second_stage_with_its_own_long_name.time"]
    rows = [[n, START + n * MS, START + n * MS + 9, START + n * MS + 20] for n in range(40)]
    path = write_table(tmp_path / "a.csv", stages, rows)
    text = usual(whylate, "summary", path, "--time-columns", ",".join(stages))
    assert "named without" in text and '".time"' not in text


def test_hops_that_matter_little_are_folded_and_still_add_up(whylate, tmp_path):
    stages = [f"s{n}" for n in range(12)]

    def row(n):
        gaps = [0] + [10] * 11
        gaps[3] = 200  # always long
        gaps[8] += 690 * (n == 20)
        return [n] + [START + n * MS + 1000 * sum(gaps[: i + 1]) for i in range(12)]

    path = write_table(tmp_path / "long.csv", stages, map(row, range(50)))
    rows = rows_of(usual(whylate, "explain", path))
    assert [row[:3] for row in rows] == [
        ["2 other hops", "20 µs", "20 µs"],
        ["s2 → s3", "200 µs", "200 µs"],
        ["4 other hops", "40 µs", "40 µs"],
        ["s7 → s8", "700 µs", "10 µs"],
        ["3 other hops", "30 µs", "30 µs"],
        ["--all shows every hop."],
    ]
    assert len(rows_of(usual(whylate, "explain", path, "--all"))) == 11
    names = [row[0] for row in rows_of(usual(whylate, "summary", path))]
    assert names == ["s2 → s3", "s7 → s8", "9 more hops", "total"]
    assert len(rows_of(usual(whylate, "summary", path, "--all"))) == 12


def served_in_turn(slow_ms, branch_of=lambda n: n):
    """A message each 10 ms, which `worker` serves in 1 ms, or in `slow_ms` for number 20."""
    lines, free = [], 0
    for n in range(40):
        taken = max(10 * n + 0.1, free + 0.001)
        free = taken + (slow_ms if n == 20 else 1)
        lines += [("client", 10 * n, "stage", "sent", n)]
        if branch_of(n) != n:
            lines += [("client", 10 * n + 0.01, "link", ":job", n, branch_of(n))]
        space = "job:" if branch_of(n) != n else ""
        lines += [("worker", taken, "stage", f"{space}taken", branch_of(n))]
        lines += [("worker", free, "stage", f"{space}done", branch_of(n))]
    return lines


def test_the_hop_that_was_waited_for_is_a_lane_on_the_same_axis(whylate, record):
    text = usual(whylate, "explain", record(served_in_turn(19.9)), "--id", 21)
    head, own, lane, rest = text[text.index("\n  hop ") + 1 :].splitlines()[:4]
    assert re.split(r"  +", lane.strip())[:2] == ["└ message 20: taken → done", "19.9 ms"]
    # From -9.9 to 11 ms in 20 cells: it began in the tenth, and the wait ended in the last.
    left = head.index("-9.9 ms")
    assert own[left : left + 20] == " " * 9 + "█" * 10 + " "
    assert lane[left : left + 20].rstrip() == "▒" * 19
    assert rest[left:] == " " * 19 + "█"


def test_a_loop_is_one_row_with_the_time_of_the_sentence(whylate, record):
    lines = []
    for n in range(30):
        turns = 12 if n == 9 else 2
        lines += [
            ("t", 100 * n, "stage", "begin", n),
            ("t", 100 * n + turns + 2, "stage", "end", n),
        ]
        lines += [("t", 100 * n + 1 + i, "stage", "turn", n) for i in range(turns + 1)]
    path = record(lines)
    text = whylate("explain", path).stdout
    assert "it took that hop 12 times, for 12 ms in all" in text
    assert ["turn → turn, 12 times", "12 ms", "1 ms"] in [row[:3] for row in rows_of(text)]
    texts = Picture(whylate("plot", path, "-o", "-").stdout).texts
    assert texts[texts.index("turn → turn, 12 times") + 1] == "12 ms"


@pytest.mark.parametrize("name", INPUTS)
def test_every_hop_and_time_of_a_verdict_is_in_the_table_and_the_figure(whylate, real_inputs, name):
    path = real_inputs[name]
    worst = whylate.json("explain", path, "--worst", 40)["messages"]
    for message in worst[::13]:
        text = whylate("explain", path, "--id", message["id"]).stdout
        verdict, table = re.search(
            r"\n\n((?:Late|It was).*?)\n(\n  hop .*?)\n\n", text, re.S
        ).groups()
        # What follows these words is of a part of a step, or of the root's whole thread.
        verdict = re.sub(rf"{TIME} of it\b|\n(It also ran|Its own work had grown).*", "", verdict)
        svg = whylate("plot", path, "--id", message["id"], *WATERFALL, "-o", "-")
        figure = " | ".join(Picture(svg.stdout).texts + re.findall("<title>([^<]*)", svg.stdout))
        figure = figure.replace("&gt;", ">")
        for time in re.findall(TIME, verdict):
            assert time in table, text
            assert time in figure, text
        for hop in re.findall(r"between (.+?) and (.+?)(?:: | that message|\.$)", verdict, re.M):
            assert " → ".join(hop) in table, text
            assert " → ".join(hop) in figure or len(message["hops"]) == 1, text


def test_the_demo_shows_the_stall_that_it_names(whylate, real_inputs):
    text = whylate("explain", real_inputs["demo"], "--id", 305).stdout
    stall = re.search(rf"that message's thread .* was blocked for ({TIME})", text)[1]
    assert ["└ message 301: DEQUEUE → ENCODE_E3AP_DONE", stall] in [r[:2] for r in rows_of(text)]
    culprit = follow(whylate, text)
    assert culprit.startswith("message 301 ") and "Next:" not in culprit


def test_summary_leads_with_the_finding_and_gives_each_kind_its_table(whylate, record):
    lines = served_in_turn(19.9)
    for n in range(100, 130):
        lines += [("timer", n, "stage", "tick", n), ("timer", n + 0.05, "stage", "tock", n)]
    text = usual(whylate, "summary", record(lines))
    assert text.startswith(
        "2 messages were late (over 2.2 ms from sent) in 1 incident.\nThe worst: "
    )
    first, second = re.split(r"^From ", text, flags=re.M)[1:]
    assert first.startswith("sent: 40 complete, 2 late")
    assert [row[0] for row in rows_of(first)] == ["sent → taken", "taken → done", "total"]
    assert [row[:3] for row in rows_of(second)] == [
        ["tick → tock", "30", "50 µs"],
        ["total", "30", "50 µs"],
    ]


def test_the_roots_come_before_incidents_and_hops(whylate, real_inputs):
    lines = usual(whylate, "summary", real_inputs["simulation"]).splitlines()
    assert lines[3] == "The roots, by the lateness that they caused:"


def test_the_roots_of_a_table_sum_its_messages_verdicts(whylate, real_inputs):
    """In most of its stalls the worst row has one cause, and the other five have another."""
    summary = whylate.json("summary", real_inputs["5g"])
    late = whylate.json("explain", real_inputs["5g"], "--worst", summary["late"])["messages"]
    roots = {root["root"]["cause"]: root["lateness_ns"] for root in summary["roots"]}
    for cause in ("unknown", "segmentation"):
        own = [m["total_ns"] - m["typical_ns"] for m in late if m["verdict"]["cause"] == cause]
        assert roots[cause] == pytest.approx(sum(own), rel=0.1)


def test_a_stall_that_noise_hides_is_not_said_to_be_gone(whylate, tmp_path):
    def table(name, spread_ms, stall_ms):
        generator = random.Random(1)
        rows = []
        for n in range(400):
            ns = 100_000 + generator.randrange(spread_ms * MS + 1) + (n == 9) * stall_ms * MS
            rows.append([n, START + 200 * MS * n, START + 200 * MS * n + ns])
        return write_table(tmp_path / name / "times.csv", ["sent", "done"], rows)

    for name in ("before", "noisy", "mended"):
        (tmp_path / name).mkdir()
    before, noisy, mended = table("before", 0, 20), table("noisy", 80, 20), table("mended", 0, 0)
    assert [r["change"] for r in whylate.json("diff", before, mended)["roots"]] == ["only before"]
    for runs in (before, noisy), (noisy, before):
        assert [r["change"] for r in whylate.json("diff", *runs)["roots"]] == ["within noise"]


def test_next_keeps_the_limit_that_made_the_message_late(whylate, record):
    text = whylate("summary", record(served_in_turn(1.5)), "--late", "1.2ms").stdout
    assert follow(whylate, text).startswith("message 20 took 1.6 ms; typical is 1.1 ms\n\nLate ")


def test_next_names_the_message_and_not_its_branch(whylate, record):
    """Message 20's branch has the id 19, which is also a message's."""
    path = record(served_in_turn(19.9, branch_of=lambda n: 39 - n))
    text = whylate("explain", path, "--id", 21).stdout
    assert follow(whylate, text).startswith("message 20 took 20 ms")


def test_next_leads_with_the_late_use_of_an_id(whylate, tmp_path):
    rows = [[n % 4, START + n * MS, START + n * MS + (9000 if n == 22 else 100)] for n in range(40)]
    path = write_table(tmp_path / "reused.csv", ["sent", "done"], rows)
    text = follow(whylate, whylate("summary", path, "--id-column", "id").stdout)
    assert "10 journeys had this id. The worst comes first.\n\nmessage 2 took 9 µs" in text
    assert "(began at 22 ms)" in text


@pytest.mark.parametrize("id", ["it's", "-1 $(x)", "a\x1b[2Jb", "é\u202e"])
def test_next_can_be_pasted_whatever_the_id(whylate, tmp_path, id):
    rows = [[f"m{n}", START + n * MS, START + n * MS + 100] for n in range(40)]
    rows[9] = [id, START + 9 * MS, START + 9 * MS + 9000]
    path = write_table(tmp_path / "ids.csv", ["sent", "done"], rows)
    assert "took 9 µs" in follow(whylate, whylate("summary", path).stdout)


def test_next_says_that_a_pipe_is_needed_again(whylate, real_inputs):
    text = whylate("summary", "-", input=real_inputs["5g"].read_text()).stdout
    assert text.endswith("Next, with the same input piped in: whylate explain - --id 217\n")


def test_a_field_that_repeats_a_time_is_no_finding(whylate, build, tmp_path):
    generator = random.Random(1)
    path = tmp_path / "fields.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time_ns", "stage", "id", "elapsed", "waited", "db", "size", "tries"])
        for n in range(400):
            is_slow = n % 20 == 7
            wait_us = generator.randrange(9000, 12000) if is_slow else generator.randrange(400, 600)
            total_us = wait_us + 500
            db_us = wait_us if is_slow else generator.randrange(5, 9)
            size = wait_us * 3
            fields = [total_us / 1000, wait_us, db_us, size, int(is_slow)]
            start = START + 50 * MS * n
            writer.writerow([start, "begin", n, *[""] * 5])
            writer.writerow([start + 1000 * wait_us, "taken", n, *[""] * 5])
            writer.writerow([start + 1000 * total_us, "end", n, *fields])
    found = {f["field"] for f in whylate.json("summary", path)["telling_fields"]}
    assert found == {"db", "size", "tries"}


def test_equal_hops_are_not_all_folded(whylate, tmp_path):
    """Of fourteen hops, each has under a tenth of the time. The four last ones are the longest."""
    ends = [10 * n + max(n - 10, 0) for n in range(15)]
    rows = [[n, *(START + n * MS + 1000 * end for end in ends)] for n in range(30)]
    path = write_table(tmp_path / "even.csv", [f"s{n}" for n in range(15)], rows)
    shown = [f"s{n} → s{n + 1}" for n in (0, 1, 10, 11, 12, 13)]
    for command in ("explain", "summary"):
        names = [row[0] for row in rows_of(usual(whylate, command, path))]
        assert [name for name in names if " → " in name] == shown


def test_a_hop_keeps_the_word_that_says_where_it_ends(whylate, data):
    text = usual(whylate, "summary", data / "spans/otlp-collector-lines.jsonl")
    assert "cart-service: persist-cart start → …finish" in text
    assert 'without "finish"' not in text


@pytest.mark.parametrize(
    ("name", "columns", "parts"),
    [
        ("waveforms/picorv32.vcd", "", ["└ testbench.top.uut.", "axi_adapter"]),
        ("edaf/uplink.csv", "80", ["→ mac.demuxed.", "mac.decoded"]),
    ],
)
def test_a_long_name_is_broken_between_its_parts(whylate, data, name, columns, parts):
    names = [row[0] for row in rows_of(usual(whylate, "explain", data / name, columns=columns))]
    assert names[names.index(parts[0]) + 1].startswith(parts[1])


def test_a_warning_about_the_input_fits(whylate, data):
    result = whylate("summary", data / "latrec/d_sigkill/rings", env={"COLUMNS": ""})
    assert "lost records cannot be known" in " ".join(result.stderr.split())
    assert max(map(columns_of, result.stderr.splitlines())) <= 100


def test_an_incident_says_if_its_id_leads_to_another_hop(whylate, real_inputs):
    text = whylate("summary", real_inputs["5g"]).stdout
    hop = re.search(r"of message 217 .*; the worst with that id was late in (.*) → (.*)", text)
    verdict = whylate("explain", real_inputs["5g"], "--id", 217).stdout.split("\n\n")[2]
    assert verdict.startswith(f"Late between {hop[1]} and {hop[2]}: ")


def test_a_real_field_keeps_the_digits_before_its_point(whylate, tmp_path):
    path = tmp_path / "fields.csv"
    lines = [
        f"{n * MS + ns},{stage},{n},{fields}"
        for n in range(9)
        for ns, stage, fields in [(0, "a", "12345.6,-999.7,0.12345"), (50, "b", ",,")]
    ]
    path.write_text("\n".join(["time_ns,stage,id,price,level,ratio", *lines]))
    assert "At a: price 12346; level -999.7; ratio 0.123\n" in whylate("explain", path).stdout


def test_a_lone_trace_is_explained_by_its_longest_hop(whylate, data):
    """Its thirteen calls to Redis differ from each other, and from no typical message."""
    text = whylate("explain", data / "spans/jaeger-hotrod.json").stdout
    assert "Its longest hop is from mysql: SQL SELECT start to mysql: SQL SELECT finish" in text


def test_an_unfinished_message_is_not_blamed_for_its_route(whylate, record):
    """Three routes are equally long and common. Message 30 is lost on one; 31 after a detour."""
    lines = []
    for n in range(60):
        route = "abc"[n % 3]
        stamps = [(0, "in"), (1, route), (2, "out")]
        stamps = {30: stamps[:2], 31: [(0, "in"), (50, "resend")]}.get(n, stamps)
        if n == 40:
            stamps = [(0, "in"), (50, "resend"), (51, "out")]
        lines += [("t", 100 * n + ms, "stage", stage, n) for ms, stage in stamps]
    path = record(lines)
    lost, resent = (whylate("explain", path, "--to", "out", "--id", n).stdout for n in (30, 31))
    assert "is incomplete" in lost and rows_of(lost)[0][:3] == ["in → a", "1 ms", "1 ms"]
    assert "is incomplete" in resent and rows_of(resent)[0][:3] == ["in → resend", "50 ms", "rare"]
