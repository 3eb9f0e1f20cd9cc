"""record --function and --usdt, against programs whose calls and sleeps are known."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SLOW_NS = 100_000_000
BUILDS = {
    "scenes": ("gcc", "-O2", "-g"),
    "unoptimised": ("gcc", "-O0", "-g"),
    "clang": ("clang", "-Os", "-g"),
    "fixed": ("gcc", "-O2", "-g", "-fno-pie", "-no-pie", "-fcf-protection", "-fno-plt"),
}


@pytest.fixture(params=BUILDS)
def any_build(request, build_scenes):
    return build_scenes(request.param, *BUILDS[request.param])


def endings(calls):
    return [ending for ending, _ in calls]


def test_each_call_lies_between_the_programs_own_readings_of_the_clock(record, scenes):
    run = record("--function handle", scenes, "timed")
    readings = [tuple(map(int, line.split())) for line in run.printed.splitlines()]
    times = [time_ns for time_ns, *_ in run.records()]
    assert len(times) == 2 * len(readings) == 400
    for (before, after), entry, back in zip(readings, times[::2], times[1::2], strict=True):
        assert before < entry <= back < after
    assert run.passes()
    root = run.worst("--id", 151)["verdict"]["root"]
    lines = (HERE / "scenes.c").read_text().splitlines()
    assert (root["cause"], root["function"]) == ("blocked", "write_journal")
    assert lines[root["line"] - 1].endswith("/* the sleep */")
    frames = [frame.split()[0] for frame in root["stack"].split(";")]
    assert frames == ["main", "timed", "handle", "write_journal"]


def test_threads_are_recorded_from_their_first_call(record, scenes):
    run = record("--function handle", scenes, "threads")
    assert endings(run.calls()["handle"]) == ["return"] * 301
    assert "from 101 streams, 0 lost" in run.said


@pytest.mark.sanitized
def test_children_are_recorded_through_fork_and_exec(record, scenes):
    calls = record("--function handle --function spawn", "env", "A=1", scenes, "forks").calls()
    assert endings(calls["spawn"]) == ["return"] * 6
    assert endings(calls["handle"]) == ["return"] * (6 * 5 + 3 * 3)


def test_a_lock_is_followed_to_its_holder(record, scenes):
    waiter, holder = record("--function look_up", scenes, "lock").worst()["verdict"]["chain"]
    assert (waiter["function"], waiter["on"]) == ("look_up", "table_lock")
    assert (holder["role"], holder["function"]) == ("holder", "write_journal")


def test_recursive_calls_are_messages_that_enclose_each_other(record, scenes):
    run = record("--function descend", scenes, "recursion")
    durations = [ns for _, ns in run.calls()["descend"]]
    assert len(durations) == 5 and durations == sorted(durations, reverse=True)
    assert durations[-1] >= SLOW_NS
    causes = {each["cause"]: each["ns"] for each in run.worst("--id", 1)["hops"][0]["causes"]}
    assert "queued" not in causes and causes["blocked"] > SLOW_NS * 0.9


def test_a_call_does_not_queue_behind_those_that_it_makes(record, scenes):
    run = record("--function batch --function handle", scenes, "batches")
    verdict = run.worst("--id", 20 * 11 + 1)["verdict"]
    assert (verdict["from"], verdict["cause"]) == ("batch", "blocked")
    assert verdict["root"]["function"] == "write_journal"


def test_a_call_lasts_until_its_tail_call_returns(record, any_build):
    names = ["ends_within", "ends_in_libc", "ends_by_pointer", "in_library"]
    run = record(" ".join(f"--function {name}" for name in names), any_build, "tails")
    for name in names:
        assert endings(run.calls()[name]) == ["return"] * 20
        assert run.calls()[name][0][1] >= SLOW_NS
    assert run.passes()


@pytest.mark.sanitized
def test_a_caller_by_pointer_is_probed_once_it_is_seen(record, scenes):
    run = record("--function ends_in_libc", scenes, "hidden_caller")
    calls = run.calls()["ends_in_libc"]
    assert len(calls) == 100 and calls[0][0] == "tail_call"
    assert calls[-1][0] == "return" and calls[-1][1] >= SLOW_NS
    assert "only up to their tail call" in run.said and not run.passes()


def test_a_jump_to_its_own_start_is_no_new_call(record, scenes):
    assert (
        endings(record("--function count_down", scenes, "loops").calls()["count_down"])
        == ["return"] * 10
    )


@pytest.mark.sanitized
def test_a_call_that_longjmp_leaves_gets_no_time(record, scenes, whylate):
    run = record("--function may_escape", scenes, "escapes")
    assert endings(run.calls()["may_escape"]) == ["return"] * 4 + ["unreturned"] + ["return"] * 5
    assert "never returned" in run.said and not run.passes()
    assert whylate.json("summary", run.path)["total"]["count"] == 9


def test_coroutines_may_end_out_of_order_and_on_other_threads(record, scenes):
    run = record("--function suspend", scenes, "switches")
    assert [number for *_, number in run.records()] == [1, 2, 1, 2]
    assert run.calls()["suspend"][1][1] >= SLOW_NS


@pytest.mark.sanitized
def test_clones_and_cold_parts_belong_to_their_function(record, scenes, tmp_path):
    symbols = subprocess.check_output(["nm", scenes], text=True)
    assert "cloned.constprop" in symbols and "has_cold_part.cold" in symbols
    run = record("--function cloned@arg3", scenes, "copies")
    assert [number for *_, number in run.records()][::2] == list(range(10))
    stripped = tmp_path / "stripped"
    subprocess.run(["strip", "-K", "has_cold_part", scenes, "-o", stripped], check=True)
    for program in (scenes, stripped):
        calls = record("--function has_cold_part", program, "copies").calls()["has_cold_part"]
        assert endings(calls) == ["return"] * 10 and calls[7][1] >= SLOW_NS


def test_inlined_copies_are_reported(record, scenes):
    run = record("--function partly_inlined", scenes, "copies")
    assert len(run.calls()["partly_inlined"]) == 10
    assert "partly_inlined is inlined in 1 place" in run.said and not run.passes()


@pytest.mark.parametrize("is_static", [False, True])
def test_exceptions_end_calls_and_are_still_caught(record, tmp_path, is_static):
    flags = ["-static-libstdc++", "-static-libgcc"] if is_static else []
    subprocess.run(["g++", "-O2", "-g", *flags, HERE / "throws.cpp", "-o", tmp_path / "throws"])
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        found = subprocess.check_output(["g++", f"-print-file-name={name}"], text=True)
        shutil.copy(found.strip(), tmp_path / name)
    names = "--function shop::Till::charge --function shop::label --function shop::forgive"
    run = record(names, tmp_path / "throws", env={"LD_LIBRARY_PATH": tmp_path})
    calls = run.calls()
    assert endings(calls["shop::Till::charge"]) == (["return"] * 3 + ["throw"]) * 5 + ["return"]
    assert calls["shop::Till::charge"][7][1] >= SLOW_NS
    assert endings(calls["shop::forgive"]) == ["return"] * 20
    assert endings(calls["shop::label"]) == ["return"] * 2
    assert run.passes()
    assert (
        "did you mean shop::Till::charge?"
        in record("--function charge", tmp_path / "throws", status=2).said
    )


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O1")])
def test_an_object_is_destroyed_in_one_call(record, tmp_path, compiler, level):
    flags = [level, "-g", "-fno-inline", "-fno-optimize-sibling-calls"]
    flags += ["-static-libstdc++", "-static-libgcc"]
    subprocess.run([compiler, *flags, HERE / "deletes.cpp", "-o", tmp_path / "deletes"], check=True)
    run = record("--function Node::~Node", tmp_path / "deletes")
    assert endings(run.calls()["Node::~Node"]) == ["return"] * 40
    assert run.passes()


def test_functions_are_stages_of_one_message(record, any_build):
    run = record("--function parse@arg1 --function reply@number", any_build, "stages")
    assert {number for *_, number in run.records()} == set(range(1000, 1040))
    verdict = run.worst("--id", 1020)["verdict"]
    assert (verdict["to"], verdict["root"]["role"]) == ("reply", "worker")
    assert verdict["root"]["function"] == "write_journal"
    assert run.worst("--id", 1021)["verdict"]["behind"] == "1020"


def test_without_debug_information_an_id_is_a_register(record, scenes, tmp_path):
    subprocess.run(["strip", "-g", scenes, "-o", tmp_path / "plain"], check=True)
    run = record("--function parse@arg1 --function reply@%esi", tmp_path / "plain", "stages")
    assert {number for *_, number in run.records()} == set(range(1000, 1040))
    assert "unknown whether it also has inlined copies" in run.said and run.passes()
    for flags in ("--function cloned@arg3", "--function reply@number"):
        assert "-g" in record(flags, tmp_path / "plain", "stages", status=2).said


@pytest.mark.parametrize("end", ["arg2", "arg3"])
def test_usdt_probes_are_stages_and_their_semaphores_are_raised(record, any_build, end):
    run = record(f"--usdt shop:order@arg1 --usdt shop:shipped@{end}", any_build, "marks")
    expected = [(stage, n) for n in range(500, 520) for stage in ("shop:order", "shop:shipped")]
    assert [record[2:] for record in run.records()] == expected
    assert run.worst("--id", 510)["total_ns"] >= SLOW_NS


@pytest.mark.sanitized
def test_a_thread_can_be_the_id(record, scenes, whylate):
    run = record("--usdt shop:order --function handle@thread --usdt shop:shipped", scenes, "marks")
    assert whylate.json("summary", run.path)["complete"] == 20
    assert run.worst()["verdict"]["to"] == "handle.return"


def test_a_library_that_is_loaded_later(record, scenes):
    plugin = scenes.with_name("plugin.so")
    options = {"cwd": plugin.parent}
    assert "--library" in record("--function in_plugin", scenes, "plugin", status=2, **options).said
    run = record(f"--function in_plugin --library {plugin}", scenes, "plugin", **options)
    assert len(run.calls()["in_plugin"]) == 20


@pytest.mark.sanitized
def test_code_that_turns_up_unannounced_is_reported(record, scenes, tmp_path):
    shutil.copy(scenes, tmp_path / "other")
    run = record(f"--function handle --library {scenes}", "sh", "-c", f"{tmp_path}/other three")
    assert "other was loaded later" in run.said and not run.passes()


def test_a_daemon_is_waited_for(record, scenes):
    assert len(record("--function handle", scenes, "daemonize").calls()["handle"]) == 3


def test_children_keep_their_probes_when_their_parents_end(record, scenes):
    assert len(record("--function handle", scenes, "relay").calls()["handle"]) == 60


def test_so_they_do_before_linux_6_12_or_whylate_says_so(record, scenes, tmp_path):
    library = tmp_path / "old_kernel.so"
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "old_kernel.c", "-o", library], check=True)
    run = record("--function handle", scenes, "relay", env={"LD_PRELOAD": library})
    assert "refused" in run.said
    count = len(run.calls()["handle"])
    assert count == 60 or (count > 0 and "first milliseconds" in run.said)


def test_a_program_that_gains_privileges_is_reported(record, unprivileged):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        source = "#include <unistd.h>\nint main(void) { return usleep(500000); }"
        program = f"{folder}/privileged"
        subprocess.run(["cc", "-g", "-xc", "-", "-o", program], input=source, text=True, check=True)
        os.chown(program, 0, 59999)
        os.chmod(program, 0o2755)
        run = record("--function main", *unprivileged, "env", program)
    assert "privileged gained privileges" in run.said


def test_probes_leave_a_very_hot_function(record, scenes):
    """With them, its 200 million calls would take half an hour."""
    run = record("--function handle --max-hits 1000", scenes, "hot", timeout=60)
    assert "so they were removed" in run.said and not run.passes()
    assert 2500 <= len(run.calls()["handle"]) < 5000


def test_watch_takes_no_call_for_hung_once_the_probes_have_left(
    whylate, scenes, tmp_path, may_probe
):
    flags = "--function burst --function handle --max-hits 1000 --deadline 250ms --warm-up 0"
    said = whylate("watch", "-o", tmp_path / "w", *flags.split(), scenes, "burst").stderr
    assert "so they were removed" in said and "had not got past" not in said


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--function handel", "did you mean handle?"),
        ("--function wholly_inlined", "is inlined wherever"),
        ("--function holds_data", "not plain code"),
        ("--function strlen", "one of several versions"),
        ("--function reply@arg1", "no integer or pointer"),
        ("--function reply@arg4", "no such parameter"),
        ("--function reply@%xmm0", "after the @"),
        ("--function parse@arg1 --function reply", "needs one too"),
        ("--function parse --function parse", "named twice"),
        ("--usdt shop:order", "a message needs two"),
        ("--usdt shop:order --usdt shop:shiped", "did you mean shop:shipped?"),
        ("--usdt shop:order@arg2 --usdt shop:shipped", "no such argument"),
        ("--function handle --one-in 2", "leave it out"),
        ("--function handle --library /dev/null", "give its path"),
        ("--duration 1s", "goes with -p"),
        ("-p 1", "not both"),
    ],
)
def test_what_cannot_be_done_is_refused_before_anything_runs(record, scenes, flags, words):
    run = record(flags, scenes, "timed", status=2)
    assert words in run.said
    assert not run.printed and not run.path.exists()


def test_go_is_refused(record, scenes, tmp_path):
    flags = ["--add-section", f".go.buildinfo={HERE}/plugin.c"]
    subprocess.run(["objcopy", *flags, scenes, tmp_path / "go"], check=True)
    assert "a Go program" in record("--function handle", tmp_path / "go", status=2).said


def test_an_ordinary_user_is_told_what_it_needs(whylate, unprivileged, may_probe, tmp_path):
    folder = subprocess.check_output([*unprivileged, "mktemp", "-d"], text=True).strip()
    try:
        command = [*unprivileged, shutil.copy(whylate.path, folder)]
        flags = ["record", "--function", "main", "-o", f"{folder}/run", "true"]
        result = subprocess.run([*command, *flags], capture_output=True, text=True)
        assert result.returncode == 2 and "needs root" in result.stderr
        assert "needs root" in subprocess.check_output([*command, "doctor"], text=True)
    finally:
        shutil.rmtree(folder)
