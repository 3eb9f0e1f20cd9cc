"""check, diff and doctor."""

import random

import pytest

pytestmark = pytest.mark.sanitized

RAMP = [(1000 * n, 500) for n in range(1, 1001)]
HOP = "a_ns..b_ns"


@pytest.mark.parametrize(
    ("budget", "ns"),
    [("p50", 500_500), ("P99.9", 999_500), ("max", 1_000_500), (f"{HOP}:p99", 990_000)],
)
def test_a_budget_holds_to_the_nanosecond(whylate, table, budget, ns):
    times = table(RAMP)
    assert whylate.json("check", times, "-b", f"{budget}={ns}ns")["checks"][0]["measured_ns"] == ns
    assert "FAIL" in whylate("check", times, "-b", f"{budget}={ns - 1}ns", status=1).stdout


def test_a_budget_and_a_threshold_hold_to_the_picosecond(whylate, tmp_path):
    times = tmp_path / "times.csv"
    rows = [(n, n * 10**4, n * 10**4 + {7: 1400, 9: 700}.get(n, 400)) for n in range(1, 50)]
    times.write_text("id,a_ps,b_ps\n" + "".join(f"{n},{a},{b}\n" for n, a, b in rows))
    for budget in "max", "a_ps..b_ps:max":
        assert whylate.json("check", times, "-b", f"{budget}=1.4ns")["passed"]
        assert "1.4 ns" in whylate("check", times, "-b", f"{budget}=1399ps", status=1).stdout
    assert whylate.json("summary", times, "--late", "0.6ns")["late"] == 2
    assert "cycles" not in whylate("summary", times).stdout


def test_diff_sees_picoseconds(whylate, tmp_path):
    for ps in 400, 560:
        rows = "".join(f"{n},{n * 10**4},{n * 10**4 + ps}\n" for n in range(1, 100))
        (tmp_path / f"{ps}.csv").write_text("id,a_ps,b_ps\n" + rows)
    text = whylate("diff", tmp_path / "400.csv", tmp_path / "560.csv", "--fail", status=1).stdout
    assert "400 ps  560 ps    +40%  slower" in text


def test_a_maximum_is_exact_in_a_long_run(whylate, table):
    times = table([*RAMP * 10, (123_456_789, 0)])
    whylate("check", times, "-b", "max=123456789ns")
    whylate("check", times, "-b", "max=123456788ns", status=1)


def test_one_broken_budget_among_several_fails(whylate, table):
    answer = whylate.json("check", table(RAMP), "-b", "p50=1us", "-b", "max=1s", status=1)
    assert [check["passed"] for check in answer["checks"]] == [False, True, True]


@pytest.mark.parametrize("budget", ["p99", "p99=2", "p0=1s", "p101=1s", "mean=1s", "a:p9=1s", ""])
def test_a_bad_budget_is_refused_with_examples(whylate, table, budget):
    assert "p99=2ms" in whylate("check", table(RAMP), "-b", budget, status=2).stderr


def test_a_mistyped_hop_does_not_pass(whylate, table):
    refusal = whylate("check", table(RAMP), "-b", "a_ns..b_n:max=1s", status=2).stderr
    assert f"did you mean {HOP}?" in refusal


def journeys(count):
    stages = [(0, "in"), (5, "out")]
    return [("t", id * 10 + us, "stage", name, id) for id in range(count) for us, name in stages]


def test_any_loss_fails(whylate, scripted):
    run = scripted([*journeys(20), ("t", 52, "lose", "-", 0)])
    whylate("check", run, status=1)
    whylate("check", run, "--max-lost", 1)


def test_drops_and_incomplete_messages_fail_when_asked(whylate, scripted):
    more = [("t", 900, "stage", "in", 90), ("t", 901, "drop", "full", 90)]
    run = scripted([*journeys(20), *more, ("t", 910, "stage", "in", 91)])
    whylate("check", run, "--max-dropped", 1, "--max-incomplete", 1)
    whylate("check", run, "--max-dropped", 0, status=1)
    whylate("check", run, "--max-incomplete", 0, status=1)


def test_a_run_without_records_fails(whylate, scripted):
    whylate("check", scripted([]), "-b", "max=1s", status=1)


def noisy(dice, count=2000, scale=1.0):
    """Long tails, and stalls that slow dozens of neighbours."""
    hops, backlog = [], 0
    for _ in range(count):
        backlog = max(0, backlog - 10_000) + (300_000 if dice.random() < 0.002 else 0)
        first, second = dice.lognormvariate(10, 0.5), dice.lognormvariate(10, 0.5)
        hops.append((int(first) + backlog, int(second * scale)))
    return hops


def moved(whylate, before, after):
    return {
        (each["from"], each["statistic"], each["cause"]): each["change"]
        for each in whylate.json("diff", before, after)["differences"]
        if each["beyond_noise"] and each["cause"] != "unknown"
    }


@pytest.mark.large
def test_equal_distributions_show_no_change(whylate, table):
    dice = random.Random(4)
    for _ in range(25):
        sizes = dice.choices([100, 500, 2000], k=2)
        assert moved(whylate, *(table(noisy(dice, size)) for size in sizes)) == {}


def test_a_slower_hop_is_named_and_fails(whylate, table):
    dice = random.Random(5)
    before, after = table(noisy(dice)), table(noisy(dice, scale=1.3))
    changes = moved(whylate, before, after)
    assert changes["b_ns", "p50", None] == "slower"
    assert not any(stage == "a_ns" for stage, _, _ in changes)
    assert moved(whylate, after, before)["b_ns", "p50", None] == "faster"
    whylate("diff", before, after, "--fail", status=1)
    whylate("diff", after, before, "--fail")
    whylate("diff", before, after, "--fail", "--least-change", 60)


def test_a_longer_tail_moves_p99_alone(whylate, table):
    before = [(1000, 1000)] * 3200
    after = [(1000, 9000 if n % 25 == 0 else 1000) for n in range(3200)]
    assert set(moved(whylate, table(before), table(after))) == {
        (None, "p99", None),
        ("b_ns", "p99", None),
    }


def test_the_tail_of_a_short_run_is_not_called_noise(whylate, table):
    before = [(1000, 1000)] * 43
    after = [*before[1:], (1000, 10**8)]
    differences = whylate.json("diff", table(before), table(after))["differences"]
    assert [each["change"] for each in differences[:2]] == ["within noise", "too few to tell"]


def test_a_few_bursts_are_not_called_noise(whylate, table):
    before = [(1000, 1000)] * 3000
    after = [(1000, 100_000 if 500 <= n % 1000 < 550 else 1000) for n in range(3000)]
    differences = whylate.json("diff", table(before), table(after))["differences"]
    assert [each["change"] for each in differences[:2]] == ["within noise", "too few to tell"]
    assert "Nothing moved" not in whylate("diff", table(before), table(after)).stdout


def test_a_tenfold_median_in_uneven_runs_does_not_pass(whylate, table):
    before = [(1000, 20_000 if n % 300 < 140 else 1000) for n in range(600)]
    after = [(1000, 20_000 if n % 300 < 160 else 1000) for n in range(600)]
    refusal = whylate("diff", table(before), table(after), "--fail", status=2)
    assert "too few to tell" in refusal.stdout and "uneven" in refusal.stderr


def test_the_cause_that_moved_is_named(whylate, scripted):
    pauses = [("t", id * 10 + 3, "cause", "gc_pause", id) for id in range(200)]
    changes = moved(whylate, scripted(journeys(200)), scripted(journeys(200) + pauses))
    assert changes == {("in", "mean", "gc_pause"): "slower"}


def test_a_run_in_which_no_message_reaches_the_end_fails(whylate, scripted):
    def run(stages):
        return scripted(
            [
                ("t", 100 * n + i, "stage", name, n)
                for n in range(200)
                for i, name in enumerate(stages)
            ]
        )

    whole, cut_short = run("abc"), run("ab")
    assert "reached c" in whylate("diff", whole, cut_short, "--fail", status=1).stderr
    whylate("diff", whole, cut_short, "--fail", "--to", "b")
    whylate("diff", whole, cut_short, "--fail", "--max-incomplete", 200)


def test_runs_too_short_to_judge_do_not_pass_a_gate(whylate, table):
    before, after = table([(1000, 1000)] * 31), table([(9000, 9000)] * 31)
    assert "needs 32 messages" in whylate("diff", before, after).stdout
    whylate("diff", before, after, "--fail", status=2)


def doctor(command, *arguments, **options):
    return {check["name"]: check for check in command.json(*arguments, **options)["checks"]}


@pytest.mark.parametrize("governor", ["performance", "powersave"])
def test_doctor_reads_the_governor_and_the_clock_source(whylate, tmp_path, governor):
    for name, word in {
        "cpu/cpu0/cpufreq/scaling_governor": governor,
        "clocksource/clocksource0/current_clocksource": "hpet",
    }.items():
        (tmp_path / "devices/system" / name).parent.mkdir(parents=True)
        (tmp_path / "devices/system" / name).write_text(word + "\n")
    checks = doctor(whylate, "doctor", "--sysfs", tmp_path)
    assert checks["CPU governor"]["good"] == (governor == "performance")
    assert governor in checks["CPU governor"]["finding"]
    assert "hpet" in checks["clock"]["finding"]


def test_doctor_warns_of_missing_shared_memory(whylate, tmp_path):
    env = {"WHYLATE_SHM_DIR": tmp_path / "absent"}
    check = doctor(whylate, "doctor", "--fail", env=env, status=1)["shared memory"]
    assert not check["good"]
    assert "WHYLATE_SHM_DIR" in check["finding"]


def test_doctor_says_how_to_allow_switch_records(program, whylate):
    check = doctor(program("tests/without-perf"), whylate.path, "doctor")["context switches"]
    assert not check["good"]
    assert "perf_event_paranoid" in check["finding"]
