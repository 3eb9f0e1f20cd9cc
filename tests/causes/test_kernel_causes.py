"""Running, preempted and blocked, in real threads, and what is said where the kernel refuses."""

import os
import time

import pytest

MS = 1_000_000


@pytest.fixture
def explain(whylate, build, tmp_path, switches):
    """The journey of one message that does `action`, and the causes of its hop."""

    def run(action):
        program = [build / "tests/troubled", "plain:20", action, "plain:5"]
        whylate("record", "-f", "-o", tmp_path / "run", "--", *program)
        (message,) = whylate.json("explain", tmp_path / "run", "--id", 20)["messages"]
        (hop,) = message["hops"]
        causes = {each["cause"]: each["ns"] for each in hop["causes"]}
        assert sum(causes.values()) == hop["ns"]
        assert "unknown" not in causes
        return message["verdict"], hop, causes

    return run


def test_a_sleep_is_blocked(explain):
    verdict, hop, causes = explain("sleep:200")
    assert verdict["cause"] == "blocked"
    assert causes["blocked"] > 190 * MS
    assert hop["cpu"] in os.sched_getaffinity(0)


def test_a_busy_loop_runs_for_its_cpu_time(explain):
    _, _, causes = explain("spin:50")
    assert causes["running"] > 45 * MS
    assert causes.get("blocked", 0) < 5 * MS


def test_a_hog_preempts_and_is_named_where_that_is_allowed(explain, switches):
    sees_all = "with the task that preempts" in switches
    for _ in range(4):  # on a loaded machine, another task may have taken more
        verdict, hop, causes = explain("hog:60")
        if not sees_all or hop.get("preempted_by") == "hog":
            break
    assert verdict["cause"] == "preempted"
    assert causes["preempted"] > 55 * MS
    assert hop.get("preempted_by") == ("hog" if sees_all else None)


def test_page_faults_are_counted(explain):
    assert 150 <= explain("touch:300")[1]["page_faults"] <= 400


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_migration_is_counted(explain):
    assert explain("migrate")[1]["migrations"] >= 1


def test_no_state_is_claimed_after_a_thread_has_ended(whylate, build, tmp_path, switches):
    start = time.monotonic_ns() + 600_000 * MS
    script = f"t {start} stage begin 1\nt {start + MS} stage end 1\n"
    whylate("record", "-o", tmp_path / "run", "--", build / "tests/script", input=script)
    (message,) = whylate.json("explain", tmp_path / "run")["messages"]
    assert message["hops"][0]["causes"] == [{"cause": "unknown", "ns": MS}]


@pytest.mark.sanitized
def test_a_refusal_leaves_causes_unknown_and_says_how_to_allow_them(program, whylate, tmp_path):
    troubled = [program("tests/troubled").path, "plain:20", "sleep:200"]
    program("tests/without-perf")(whylate.path, "record", "-o", tmp_path / "run", "--", *troubled)
    (message,) = whylate.json("explain", tmp_path / "run", "--id", 20)["messages"]
    assert message["hops"][0]["causes"] == [{"cause": "unknown", "ns": message["total_ns"]}]
    for command in ("explain", "summary"):
        text = whylate(command, tmp_path / "run").stdout
        assert "Permission denied" in text
        assert "kernel.perf_event_paranoid=2" in text


def test_diff_sees_no_change_in_causes_that_only_one_run_knows(whylate, build, tmp_path, switches):
    program = [build / "tests/troubled", *["sleep:1"] * 64]
    whylate("record", "-o", tmp_path / "with", "--", *program)
    whylate("record", "--no-switches", "-o", tmp_path / "without", "--", *program)
    differences = whylate.json("diff", tmp_path / "without", tmp_path / "with")["differences"]
    assert {each["cause"] for each in differences} == {None}
