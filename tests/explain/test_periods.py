"""Periodic work, against loops whose due times the test itself has set."""

import itertools
import random

import pytest

US = 1000
MS = 1_000_000
START = 10**12
WORK = 100 * US


def loop(count, stalls, style="catches up", period=MS, jitter=0, seed=0):
    """Gives (id, due, start) of each cycle. After cycle n the loop is held up for stalls[n]."""
    dice = random.Random(seed)
    due = free = START
    for number in range(count):
        start = max(due + dice.randint(0, jitter), free)
        yield number, due, start
        free = start + WORK + stalls.get(number, 0)
        due = start + period if style == "sleeps" else due + period
        while style == "skips" and due + period <= start + WORK:
            due += period


def lines(cycles, thread=lambda number: "control", stage="wake", first_id=0):
    for number, _, start in cycles:
        yield thread(number), start, "stage", stage, first_id + number
        yield thread(number), start + WORK, "stage", f"{stage}.done", first_id + number


def in_order(*scripts):
    return sorted((line for script in scripts for line in script), key=lambda line: line[1])


@pytest.mark.sanitized
def test_a_gap_between_quick_cycles_is_the_answer(whylate, run):
    capture = run(lines(loop(1000, {500: 30 * MS})))
    (period,) = whylate.json("summary", capture)["periods"]
    assert (period["first_stage"], period["stream"]) == ("wake", "control")
    assert period["period_ns"] == pytest.approx(MS, abs=US)
    assert (period["cycles"], period["missed"]) == (1000, 29)
    assert period["longest_gap_ns"] == 30 * MS + WORK
    assert period["jitter"]["p50_ns"] < US
    (gap,) = whylate.json("explain", capture, "--period", "1ms")["gaps"]
    assert (gap["before"], gap["late_ns"]) == ("501", 29 * MS + WORK)
    text = whylate("explain", capture).stdout
    assert text.startswith("cycle 501 began 29.1 ms late") and "Nothing was late" not in text
    assert "longest gap: 30.1 ms, before cycle 501" in whylate("summary", capture).stdout
    (gap,) = whylate.json("explain", capture, "--id", 511, "--period", "1ms")["gaps"]
    assert (gap["before"], gap["id"], gap["late_ns"]) == ("501", "511", 20 * MS + WORK)
    assert whylate.json("explain", capture, "--id", 600)["gaps"] == []


@pytest.mark.parametrize("style", ["catches up", "skips", "sleeps"])
@pytest.mark.parametrize("seed", range(2))
def test_lateness_counts_from_the_true_due_times(whylate, run, style, seed):
    dice = random.Random(seed)
    stalls = {dice.randrange(20, 1500): dice.randrange(MS, 20 * MS) for _ in range(8)}
    if style == "catches up":
        stalls[min(stalls) + 1] = 7 * MS  # while it is catching up
    cycles = list(loop(2000, stalls, style, jitter=10 * US, seed=seed))
    truth = sorted(start + WORK - due for _, due, start in cycles)
    summary = whylate.json("summary", run(lines(cycles)), "--period", "1ms")
    times = summary["periods"][0]["from_due"]
    assert times["count"] == 2000
    for key, rank in [("p50_ns", 1000), ("p99_ns", 1980), ("p999_ns", 1998), ("max_ns", 2000)]:
        assert times[key] == pytest.approx(truth[rank - 1], abs=50 * US)


def test_check_fails_on_missed_cycles_and_counts_budgets_from_when_due(whylate, run):
    capture = run(lines(loop(1000, {500: 30 * MS})))

    def failed(*flags, status=1):
        checks = whylate.json("check", capture, *flags, status=status)["checks"]
        return [check["name"] for check in checks if not check["passed"]]

    assert failed("-b", "max=1ms", status=0) == []
    assert "give --period" in whylate("check", capture).stdout
    assert failed("--period", "1ms") == ["missed cycles"]
    excused = ["--period", "1ms", "--max-missed", 29]
    assert failed(*excused, "-b", "p95=1ms", "-b", "max=30ms", status=0) == []
    assert failed(*excused, "-b", "p99=2ms", "-b", "max=29ms") == ["p99=2ms", "max=29ms"]
    assert failed("--period", "800us", "--max-missed", 999) == ["period"]
    assert failed("--period", "10ms", "--max-missed", 9) == ["loops with a far shorter period"]
    assert "above 0" in whylate("check", capture, "--period", "0", status=2).stderr
    assert "give that too" in whylate("check", capture, "--max-missed", 1, status=2).stderr
    lone = run(lines(loop(1, {})))
    assert "without two cycles" in whylate("check", lone, "--period", "1ms", status=1).stdout


@pytest.mark.parametrize("true_period", [MS - 2 * US, MS + 2 * US])
def test_a_timer_on_another_clock_is_never_late(whylate, run, true_period):
    capture = run(lines(loop(3000, {100: 5 * MS}, "skips", true_period, jitter=20 * US)))
    whylate("check", capture, "--period", "1ms", "--max-missed", 4, "-b", "p99.9=200us")


def paced(*phases):
    """Cycles from (count, interval) pairs."""
    intervals = (interval for count, interval in phases for _ in range(count))
    starts = itertools.accumulate(intervals, initial=START)
    return [(number, 0, start) for number, start in enumerate(starts)]


@pytest.mark.parametrize("slow_us", [1050, 1200, 1800, 2000])
def test_a_loop_that_runs_slow_for_a_while_misses_what_it_loses(whylate, run, slow_us):
    capture = run(lines(paced((900, MS), (600, slow_us * US), (900, MS))))
    (period,) = whylate.json("summary", capture, "--period", "1ms")["periods"]
    assert period["missed"] == pytest.approx(600 * (slow_us - 1000) / 1000, abs=2)
    assert "missed" in whylate("explain", capture, "--period", "1ms").stdout
    whylate("check", capture, "--period", "1ms", status=1)


@pytest.mark.parametrize("step_us", [50, 200])
def test_a_backlog_that_builds_and_clears_slowly_is_lateness(whylate, run, step_us):
    step = step_us * US
    capture = run(lines(paced((300, MS), (100, MS + step), (100, MS - step), (300, MS))))
    (period,) = whylate.json("summary", capture, "--period", "1ms")["periods"]
    assert period["lateness"]["max_ns"] == pytest.approx(100 * step, abs=MS // 2)
    assert period["missed"] == 0


@pytest.mark.parametrize("flags", [[], ["--from", "wake"]])
def test_a_given_period_finds_a_loop_that_begins_late(whylate, run, flags):
    traffic = lines(paced((17_000, 200 * US)), lambda _: "net", "rx", 10_000)
    late = [(n, due, start + 3500 * MS) for n, due, start in loop(300, {200: 30 * MS})]
    summary = whylate.json(
        "summary", run(in_order(traffic, lines(late))), "--period", "1ms", *flags
    )
    assert [(each["first_stage"], each["missed"]) for each in summary["periods"]] == [("wake", 29)]


def test_a_long_catching_up_hides_no_period(whylate, run):
    (gap,) = whylate.json("explain", run(lines(loop(140, {20: 4000 * MS}, period=50 * MS))))["gaps"]
    assert (gap["before"], gap["missed"]) == ("21", 79)


def test_a_loop_that_stops_early_is_mentioned(whylate, run):
    other = lines(loop(1000, {}), lambda _: "other", first_id=1000)
    capture = run(in_order(lines(loop(200, {})), other))
    said = whylate("check", capture, "--period", "1ms").stdout
    assert "\n  it stopped after cycle 199, 800 ms before" in said


def test_an_overrun_is_its_messages_answer(whylate, run):
    script = list(lines(loop(200, {100: 20 * MS})))
    script[201] = ("control", script[201][1] + 20 * MS, *script[201][2:])
    answer = whylate.json("explain", run(script))
    assert (answer["gaps"], answer["messages"][0]["id"]) == ([], "100")


def test_threads_with_a_loop_each_are_measured_apart(whylate, run):
    left = lines(loop(300, {}), lambda _: "left")
    right = [(n, due, start + MS // 2) for n, due, start in loop(300, {200: 9 * MS})]
    slow = lines(loop(60, {}, period=5 * MS), lambda _: "slow", first_id=2000)
    capture = run(in_order(left, lines(right, lambda _: "right", first_id=1000), slow))
    for flags, more in [([], {"slow": 0}), (["--period", "1ms"], {})]:
        periods = whylate.json("summary", capture, *flags)["periods"]
        assert {each["stream"]: each["missed"] for each in periods} == {
            "right": 8,
            "left": 0,
        } | more


@pytest.mark.parametrize("flags", [[], ["--period", "1ms"]])
def test_a_loop_that_moves_between_threads_is_one(whylate, run, flags):
    capture = run(lines(loop(600, {400: 9 * MS}), lambda number: f"pool{number // 40 % 3}"))
    (period,) = whylate.json("summary", capture, *flags)["periods"]
    assert (period["stream"], period["missed"]) == (None, 8)


def test_a_given_period_is_for_the_stage_that_keeps_it(whylate, run):
    log = lines(loop(30, {10: 50 * MS}, period=10 * MS), lambda _: "logger", "flush", 1000)
    capture = run(in_order(lines(loop(300, {})), log))
    whylate("check", capture, "--period", "1ms", "-b", "max=100us")
    whylate("check", capture, "--period", "10ms", status=1)


@pytest.mark.parametrize("arrivals", ["at random", "in bursts"])
def test_other_arrivals_have_no_period(whylate, run, arrivals):
    dice = random.Random(1)
    starts = [START]
    for number in range(1, 1000):
        burst_ns = 300 * MS if number % 50 == 0 else MS
        random_ns = WORK + round(dice.expovariate(1 / MS))
        starts.append(starts[-1] + (random_ns if arrivals == "at random" else burst_ns))
    capture = run(lines((number, 0, start) for number, start in enumerate(starts)))
    assert whylate.json("summary", capture)["periods"] == []


@pytest.mark.sanitized
@pytest.mark.parametrize("flags", [[], ["--period", "1ms"]])
def test_gaps_across_slices_count_once_for_any_number_of_threads(whylate, run, flags):
    stalls = {number: 12 * MS for number in range(7, 35_000, 500)} | {17_490: 40 * MS}
    cycles = list(loop(35_000, stalls, jitter=30 * US))
    capture = run(lines(cycles))
    one, many = (whylate.json("summary", capture, "--threads", n, *flags) for n in (1, 7))
    (period,) = one["periods"]
    assert one == many
    assert (period["cycles"], period["missed"]) == (35_000, 70 * 11 + 39)
    latest = max(start - due for _, due, start in cycles)
    assert period["lateness"]["max_ns"] == pytest.approx(latest, abs=100 * US)
    assert not flags or period["from_due"]["count"] == 35_000


def test_lost_records_are_no_gap(whylate, run):
    script = [
        (*line[:2], "lose", "-", 0) if 100 <= line[4] < 120 else line
        for line in lines(loop(300, {}))
    ]
    summary = whylate.json("summary", run(script), "--period", "1ms")
    assert summary["lost"] == 40
    assert all(period["missed"] == 0 for period in summary["periods"])


def test_a_table_has_its_period_too(whylate, tmp_path):
    rows = (f"{n},{start},{start + WORK}\n" for n, _, start in loop(100, {50: 5 * MS}))
    (tmp_path / "loop.csv").write_text("id,wake_ns,done_ns\n" + "".join(rows))
    assert whylate.json("summary", tmp_path / "loop.csv")["periods"][0]["missed"] == 4


def test_a_message_that_is_asked_for_comes_before_its_shorter_late_start(whylate, run):
    script = []
    for n in range(200):
        start = 10**9 + n * 100 * MS + (n == 50) * 55 * MS
        script.append(("t", start, "stage", "wake", n))
        script.append(("u", start + MS + (n == 50) * 80 * MS, "stage", "done", n))
    text = whylate(
        "explain", run(sorted(script, key=lambda line: line[1])), "--id", 50, "--period", "100ms"
    ).stdout
    assert text.index("message 50 took 81 ms") < text.index("cycle 50 began 55 ms late")


def table_of(tmp_path, rows):
    """Each row is an id, and the millisecond at which it was sent."""
    text = "".join(f"{id},{START + ms * MS},{START + ms * MS + WORK}\n" for id, ms in rows)
    (tmp_path / "times.csv").write_text(f"id,sent_ns,received_ns\n{text}")
    return tmp_path / "times.csv"


def test_a_repeated_row_is_one_cycle(whylate, tmp_path):
    numbers = sorted([*range(200), 50, 50, 50])
    (period,) = whylate.json("summary", table_of(tmp_path, zip(numbers, numbers, strict=True)))[
        "periods"
    ]
    assert (period["cycles"], period["missed"]) == (200, 0)
    assert period["lateness"]["max_ns"] == period["jitter"]["max_ns"] == 0


@pytest.mark.parametrize("skips_ids", [True, False])
def test_a_gap_across_which_ids_skip_may_be_only_in_the_input(whylate, tmp_path, skips_ids):
    times = [*range(100), *range(106, 200)]
    table = table_of(tmp_path, zip(times, times, strict=True) if skips_ids else enumerate(times))
    for command in "summary", "explain":
        text = whylate(command, table).stdout
        assert "7 ms" in text and ("ids skip" in text) == skips_ids
    assert whylate.json("summary", table)["periods"][0]["gaps"][0]["skips_ids"] is skips_ids
    assert whylate.json("explain", table)["gaps"][0]["skips_ids"] is skips_ids


@pytest.mark.parametrize(("idle", "periods"), [(US, 0), (20 * US, 0), (200 * US, 1)])
def test_work_that_runs_back_to_back_has_no_period(whylate, run, idle, periods):
    script, now = [], START
    for number in range(100):
        work = 60 * MS if number == 50 else MS
        script += [("main", now, "stage", "call", number)]
        script += [("main", now + work, "stage", "return", number)]
        now += work + idle
    assert len(whylate.json("summary", run(script))["periods"]) == periods
