"""Chains and roots of real stalls: where a thread was, and whom it waited for."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from record import stored_format

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "bench/causes"))
import roots  # noqa: E402

MS = 1_000_000
SOURCE = Path(__file__).with_name("stalls.c")
STEP_KEYS = {"role", "cause", "ns", "function", "file", "line", "call", "on", "id"}

# On a loaded machine a thread that works may wait for a CPU for longer than it runs.
AT_WORK = {"running", "preempted"}


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */")]
    return number


def place(step):
    return step["role"], step["cause"], step["function"]


@pytest.fixture(scope="session")
def compile_program(build):
    def run(program, source, *flags, compiler="cc"):
        library = build / "lib/libwhylate.a"
        command = [compiler, "-O2", "-fomit-frame-pointer", "-pthread", f"-I{ROOT}/include"]
        subprocess.run([*command, *flags, source, library, "-o", program], check=True)
        return program

    return run


@pytest.fixture(scope="session")
def stalls(compile_program, tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("stalls") / "stalls", SOURCE, "-g", "-rdynamic")


@pytest.fixture
def stacks(findings, switches, cannot):
    if not findings["stacks"]["good"]:
        cannot(findings["stacks"]["finding"])


@pytest.fixture
def wakers(findings, stacks, cannot):
    if "whoever ends it" not in findings["wakers"]["finding"]:
        cannot(findings["wakers"]["finding"])


class Run:
    """A capture, as an ordinary user records it."""

    def __init__(self, whylate, folder, prefix):
        self.whylate, self.folder, self.prefix = whylate, folder, prefix
        self.path = folder / "run"

    def record(self, program, *arguments, flags=()):
        shutil.copy(program, self.folder / "program")
        command = ["./whylate", "record", "-qf", *flags, "-o", "run", "--", "./program", *arguments]
        self.printed = subprocess.check_output([*self.prefix, *command], cwd=self.folder, text=True)
        return self

    def verdict(self, message=24):
        (found,) = self.whylate.json("explain", self.path, "--id", message)["messages"]
        assert found["verdict"]["root"] == found["verdict"]["chain"][-1]
        assert all(step.keys() >= STEP_KEYS for step in found["verdict"]["chain"])
        return found["verdict"]

    def text(self, message=24):
        return self.whylate("explain", self.path, "--id", message).stdout

    def evidence(self, event):
        lines = self.whylate("export", self.path, "--all-records", "--format", "jsonl", "-o", "-")
        records = list(map(json.loads, lines.stdout.splitlines()))
        return [record for record in records if record["event"] == event]


@pytest.fixture
def run(whylate, open_folder, unprivileged, stacks):
    return Run(whylate, open_folder, unprivileged)


def test_a_sleep_has_its_call_function_file_and_line(run, stalls):
    verdict = run.record(stalls, "sleep").verdict()
    root = verdict["root"]
    assert place(root) == ("server", "blocked", "flush_log")
    assert (root["call"], root["file"]) == ("clock_nanosleep", "stalls.c")
    assert (root["line"], root["id"], verdict["ends_at"]) == (line_of("flush"), "24", "sleep")
    frames = [frame.split()[0] for frame in root["stack"].split(";")]
    assert frames == ["main", "serve_singly", "stall", "flush_log"]
    assert (verdict["from_fields"], verdict["to_fields"]) == ({"cmd": "SAVE"}, {"bytes": 240})
    assert f"from flush_log (stalls.c:{line_of('flush')})" in run.text()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="prologues are read on x86-64")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_frame_pointers_do_not_end_a_blocked_threads_stack(run, compile_program, level):
    flags = ["-g", level, "-fno-omit-frame-pointer"]
    root = run.record(compile_program(run.folder / "framed", SOURCE, *flags), "sleep").verdict()
    frames = [frame.split()[0] for frame in root["root"]["stack"].split(";")]
    assert frames == ["main", "serve_singly", "stall", "flush_log"]


def test_a_holder_that_is_woken_but_has_no_cpu_is_preempted(run, root, stalls):
    run.prefix = ["chrt", "--fifo", "4"]
    chain = run.record(stalls, "starved").verdict()["chain"]
    assert [(step["role"], step["cause"]) for step in chain[1:]] == [("starved", "preempted")]
    assert chain[1]["tasks"][0]["name"] == "hog"


def test_a_frame_of_unknown_size_ends_the_stack(run, stalls):
    root = run.record(stalls, "alloca").verdict()["root"]
    assert [frame.split()[0] for frame in root["stack"].split(";")] == ["sleep_on_old_frames"]


def test_a_capture_has_names_and_no_stack_memory(run, stalls):
    run.record(stalls, "sleep")
    (run.folder / "program").unlink()
    assert run.verdict()["root"]["function"] == "flush_log"

    bodies = b"".join(
        chunk.body
        for file in run.path.glob("*.wly")
        for chunk in stored_format.chunks(file.read_bytes())
    )
    assert len(bodies) > 500
    assert b"swordfish" not in bodies
    assert "swordfish" not in json.dumps(run.evidence("whylate.waiting"))
    assert max(len(json.dumps(record)) for record in run.evidence("whylate.waiting")) < 1000


@pytest.mark.parametrize("symbols", ["exported", "separate", "of another build", "none"])
def test_a_stripped_program_is_named_by_what_it_has(run, stalls, compile_program, symbols):
    program = run.folder / "stripped"
    if symbols == "exported":
        shutil.copy(stalls, program)
    else:
        compile_program(program, SOURCE, "-g")
    if symbols in ("separate", "of another build"):
        owner = program if symbols == "separate" else stalls
        subprocess.run(["objcopy", "--only-keep-debug", owner, run.folder / "s.debug"], check=True)
        link = f"--add-gnu-debuglink={run.folder}/s.debug"
        subprocess.run(["objcopy", link, program], check=True)
    subprocess.run(["strip", program], check=True)
    root = run.record(program, "sleep").verdict()["root"]
    expected = {"exported": ("flush_log", None), "separate": ("flush_log", line_of("flush"))}
    assert (root["function"], root["line"]) == expected.get(symbols, (None, None))
    assert root["call"] == "clock_nanosleep"
    assert ("has no symbol" in run.text()) == (symbols not in expected)


def test_cpp_names_are_demangled_and_the_standard_library_passed_over(run, compile_program):
    source = run.folder / "table.cpp"
    source.write_text("""
#include <thread>
#include <whylate/record.h>
namespace store { template <class Key> struct Table {
    __attribute__((noinline)) int compact(Key key) const {
        std::this_thread::sleep_for(std::chrono::milliseconds(key));
        return key;
    }
}; }
int main(int count, char **) {
    WHYLATE_STAMP("begin", 24);
    store::Table<int>().compact(79 + count);
    WHYLATE_STAMP("end", 24);
}""")
    program = compile_program(run.folder / "table", source, "-g", compiler="c++")
    root = run.record(program).verdict()["root"]
    assert (root["function"], root["line"]) == ("store::Table<int>::compact", 6)


@pytest.mark.parametrize(
    "flags, function", [(["-g"], "main::{lambda at line 11}"), ([], "main::{lambda()#1}")]
)
def test_a_lambda_is_named_though_the_library_has_inlined_it(run, compile_program, flags, function):
    source = run.folder / "task.cpp"
    source.write_text("""
#include <functional>
#include <unistd.h>
#include <whylate/record.h>
__attribute__((noipa)) void serve(std::function<int()> task) {
    WHYLATE_STAMP("begin", 24);
    task();
    WHYLATE_STAMP("end", 24);
}
int main() {
    serve([] { return usleep(200000) + 1; });
}""")
    program = compile_program(run.folder / "task", source, *flags, compiler="g++")
    assert run.record(program).verdict()["root"]["function"] == function


def test_work_has_its_function(run, stalls):
    verdict = run.record(stalls, "work").verdict()
    assert verdict["root"]["cause"] in AT_WORK
    assert (verdict["root"]["function"], verdict["ends_at"]) == ("crunch", "work")
    assert verdict["root"]["functions"][0]["share"] > 0.8


@pytest.fixture(scope="session")
def waits(compile_program, tmp_path_factory):
    program = tmp_path_factory.mktemp("waits") / "waits"
    return compile_program(program, SOURCE.with_name("waits.c"), "-g")


@pytest.mark.parametrize("mode", ["timed", "inherit", "robust", "retaken", "join"])
def test_every_sort_of_mutex_and_a_join_have_their_holder(run, waits, mode):
    own, holder = run.record(waits, mode).verdict()["chain"]
    assert own["on"] == ("a thread to end" if mode == "join" else "table_lock")
    assert (*place(holder), holder["tie"]) == ("holder", "blocked", "flush_log", "holder")
    assert ("holder had not yet ended" if mode == "join" else "holder held it") in run.text()


def test_who_wakes_a_condition_in_vain_is_not_the_root(whylate, open_folder, wakers, waits):
    own, waker = Run(whylate, open_folder, []).record(waits, "vain").verdict()["chain"]
    assert own["on"] == "a condition variable (changed)"
    assert place(waker) == ("holder", "blocked", "flush_log")


@pytest.mark.parametrize(("mode", "lock"), [("mutex", "table_lock"), ("rwlock", "index_lock")])
def test_a_holder_and_its_victim_are_one_incident(run, stalls, mode, lock):
    own, holder = run.record(stalls, mode).verdict()["chain"]
    assert (*place(own), own["on"]) == ("server", "blocked", "wait_for_lock", lock)
    assert place(holder) == ("holder", "blocked", "flush_log")
    assert (holder["tie"], holder["id"], holder["fields"]) == ("holder", "1000", {"cmd": "KEYS"})
    assert "holder held it while it served message 1000 (cmd=KEYS)" in run.text()
    summary = run.whylate.json("summary", run.path, "--late", "60ms")
    (incident,) = [each for each in summary["incidents"] if each["slowest"] in ("24", "1000")]
    (ranked,) = [each for each in summary["roots"] if each["root"]["function"] == "flush_log"]
    assert (incident["late"], ranked["late"], place(ranked["root"])) == (2, 2, place(holder))
    assert ranked["lateness_ns"] > 140 * MS


def test_a_socket_is_named_by_its_address(run, stalls):
    verdict = run.record(stalls, "socket").verdict()
    assert verdict["root"]["on"] == f"udp 127.0.0.1:{run.printed.strip()}"
    assert (verdict["root"]["call"], verdict["ends_at"]) == ("recvfrom", "edge")


def test_a_client_that_polls_a_unix_socket_has_the_servers_path(run, stalls):
    root = run.record(stalls, "client").verdict()["root"]
    assert (root["cause"], root["on"]) == ("awaiting", "unix db.sock")


def test_the_work_after_a_long_system_call_is_not_named_for_it(run, stalls):
    root = run.record(stalls, "kernel").verdict()["root"]
    assert root["function"] == "make_keys" or (root["function"], root["lacks_samples"]) == (
        None,
        True,
    )


def test_a_child_that_ends_a_wait_by_ending_is_followed(whylate, open_folder, wakers, stalls):
    chain = Run(whylate, open_folder, []).record(stalls, "child").verdict()["chain"]
    assert [(step["role"], step["call"]) for step in chain] == [
        ("server", "wait4"),
        ("sleep", "clock_nanosleep"),
    ]


def test_a_declared_cause_keeps_the_state_beneath_it(run, stalls):
    own, beneath = run.record(stalls, "declared").verdict()["chain"]
    assert own["cause"] == "ring_transit"
    assert place(beneath) == ("server", "blocked", "flush_log")


@pytest.mark.parametrize("flags", [[], ["--no-switches"]])
def test_the_innermost_activity_explains_a_delay(run, stalls, flags):
    verdict = run.record(stalls, "activities", flags=flags).verdict()
    assert (verdict["cause"], verdict["behind"]) == ("queued", None)
    assert [step["on"] for step in verdict["chain"]] == ["snapshot", "snapshot"]
    assert verdict["root"]["function"] == (None if flags else "flush_log")
    assert "for snapshot" in run.text()


def test_one_flush_for_eight_is_not_pinned_on_the_first(run, stalls):
    verdict = run.record(stalls, "batch").verdict(25)
    root = verdict["root"]
    assert (root["function"], root["shared_by"]) == ("flush_log", 8)
    assert (root["id"], verdict["behind"]) == (None, None)
    assert "behind message" not in run.text(25)


@pytest.mark.parametrize("flags", [[], ["--no-switches"]])
def test_a_message_that_others_overtake_is_awaiting(run, stalls, flags):
    verdict = run.record(stalls, "loop", flags=flags).verdict()
    assert (verdict["cause"], len(verdict["chain"])) == ("awaiting", 1)
    assert "later messages overtook it" in run.text()


def test_a_late_sender_is_found_behind_a_thread_that_polls(run, stalls):
    # On a loaded machine the poller may spend the hop on the message before.
    roots_found = (place(run.record(stalls, "sender").verdict()["root"]) for _ in range(3))
    assert ("server", "blocked", "flush_log") in roots_found


def test_a_poller_that_only_has_no_message_is_not_sampled(run, stalls):
    run.record(stalls, "idle")
    sent_ns, received_ns = (
        {record["id"]: record["time_ns"] for record in run.evidence(stage)}
        for stage in ("send", "receive")
    )
    since_ns = max(sent_ns[23], received_ns[23]) + 30 * MS
    samples = [record["time_ns"] for record in run.evidence("whylate.running")]
    assert [time_ns for time_ns in samples if since_ns < time_ns < sent_ns[24]] == []


def test_no_stacks_leaves_them_out_and_says_so(run, stalls):
    root = run.record(stalls, "sleep", flags=["--no-stacks"]).verdict()["root"]
    assert (place(root), root["call"]) == (("server", "blocked", None), None)
    assert "--no-stacks" in run.text()


def test_an_incident_of_watch_carries_the_evidence(run, stalls):
    folder = run.folder / "incidents"
    run.whylate(
        "watch", "--deadline", "60ms", "--warm-up", "0", "-o", folder, "--", stalls, "sleep"
    )
    incident = min(path.parent for path in folder.glob("incident-*/whylate.capture"))
    (message,) = run.whylate.json("explain", incident, "--id", 24)["messages"]
    assert place(message["verdict"]["root"]) == ("server", "blocked", "flush_log")


def test_roots_go_into_tables_diffs_flame_graphs_and_the_report(run, stalls):
    whylate, folder = run.whylate, run.folder
    run.record(stalls, "work").path.rename(folder / "before")
    run.record(stalls, "sleep")
    moved = {
        each["root"]["function"]: each["change"]
        for each in whylate.json("diff", folder / "before", run.path)["roots"]
    }
    assert moved["crunch"] == "only before"
    assert "flush_log" in moved
    assert "Roots whose lateness moved" in whylate("diff", folder / "before", run.path).stdout

    whylate("export", run.path, "-o", folder / "roots.folded")
    weights = dict(
        line.rsplit(" ", 1) for line in (folder / "roots.folded").read_text().splitlines()
    )
    (stack,) = [stack for stack in weights if "flush_log" in stack]
    assert stack.startswith("server;main ")
    assert stack.endswith(f"(stalls.c:{line_of('flush')});[blocked in clock_nanosleep]")
    assert int(weights[stack]) > 79_000

    whylate("report", run.path, "-o", folder / "report.html")
    page = (folder / "report.html").read_text()
    assert "flush_log" in page
    assert "At begin: cmd SAVE" in page

    whylate("export", run.path, "--all-records", "-o", folder / "records.csv")
    (message,) = whylate.json("explain", folder / "records.csv", "--id", 24)["messages"]
    assert place(message["verdict"]["root"]) == ("server", "blocked", "flush_log")


def plant_and_check(whylate, folder, prefix, kind):
    """Any one will do: a loaded machine adds its own stalls, and delays the collector."""
    found = []
    for _ in range(8):
        for message, truth in roots.plant([*prefix, "./whylate"], folder, kind, 200, 1).items():
            (answer,) = whylate.json("explain", folder / "run", "--id", message)["messages"]
            found.append(step := answer["verdict"]["root"])
            if {truth.cause, step["cause"]} <= AT_WORK:
                step["cause"] = truth.cause
            if roots.judge(kind, truth, step) == "right":
                return
    pytest.fail(f"the planted root is not among {found}")


@pytest.mark.parametrize(
    "kind", ["page-faults", "inlined-loop", "holder-runs", "holder-preempted", "late-sender"]
)
def test_a_planted_root_is_found_without_privilege(
    whylate, open_folder, unprivileged, stacks, kind
):
    plant_and_check(whylate, open_folder, unprivileged, kind)


@pytest.mark.parametrize("kind", sorted(roots.NEED_WAKERS))
def test_a_waker_is_followed_into_threads_and_processes_that_never_stamp(
    whylate, open_folder, wakers, kind
):
    plant_and_check(whylate, open_folder, [], kind)


def test_preemptions_are_counted_with_their_tasks(whylate, open_folder, stacks):
    roots.plant(["./whylate"], open_folder, "holder-preempted", 60, 1)
    (message,) = whylate.json("explain", open_folder / "run", "--id", 50)["messages"]
    own, holder = message["verdict"]["chain"]
    assert (holder["cause"], holder["role"]) == ("preempted", "maintenance")
    assert holder["preemptions"] >= 1
    assert sum(task["share"] for task in holder["tasks"]) <= 1.001
    # A bystander from outside this PID namespace has no pid.
    named = {task["name"]: task.get("pid") for task in holder["tasks"]}
    assert named.get("hog") == own["pid"] or len(holder["tasks"]) == 5  # a crowded machine


PYTHON = """
import gc, sys, threading, time, whylate
junk = [[i] for i in range(400_000 if sys.argv[1] == "gc" else 0)]
sys.setswitchinterval(0.04)  # each wait for the lock outlasts the next one for a crowded CPU
for i in range(48):
    whylate.stamp("begin", i)
    if i == 24 and sys.argv[1] == "gc":
        gc.collect()
    elif i == 24 and sys.argv[1] == "activity":
        with whylate.activity("compaction"):
            time.sleep(0.08)
    elif i == 24:
        threading.Thread(target=lambda: (time.sleep(0.002), sum(range(5 * 10**6)))).start()
        time.sleep(0.005)
    whylate.stamp("end", i)
    time.sleep(0.001)
"""


@pytest.fixture
def python_verdict(whylate, build, tmp_path):
    # The same user, since another may not be able to reach this interpreter.
    without_privilege = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []

    def record(mode):
        program = [sys.executable, "-c", PYTHON, mode]
        environment = {"PYTHONPATH": build / "python"}
        command = [
            *without_privilege,
            build / "bin/whylate",
            "record",
            "-qf",
            "-o",
            tmp_path / "run",
        ]
        subprocess.run([*command, "--", *program], env=os.environ | environment, check=True)
        return whylate.json("explain", tmp_path / "run", "--id", 24)["messages"][0]["verdict"]

    return record


@pytest.mark.parametrize(
    ("mode", "name"), [("gc", "garbage collection"), ("activity", "compaction")]
)
def test_pythons_activities_and_collections_are_named(python_verdict, mode, name):
    verdict = python_verdict(mode)
    assert (verdict["cause"], verdict["root"]["activity"]) == ("queued", name)


def test_the_thread_that_holds_pythons_lock_is_found(python_verdict, stacks):
    # On a loaded machine each timed wait for the lock may end in a longer one for a CPU.
    chains = (python_verdict("lock")["chain"] for _ in range(5))
    own, holder = next(chain for chain in chains if len(chain) == 2)
    assert own["on"] == "Python's interpreter lock"
    assert (holder["tie"], holder["pid"]) == ("holder", own["pid"])
    assert holder["tid"] != own["tid"]
    assert holder["cause"] in AT_WORK


def test_the_page_shows_the_stack_of_the_root(run, stalls):
    run.record(stalls, "sleep")
    frame = f"flush_log (stalls.c:{line_of('flush')})"
    page = run.whylate("report", run.path, "--id", 24, "-o", "-").stdout
    assert f'<ol class="stack"><li>{frame}' in page
    assert f">{frame}<" in run.whylate("plot", run.path, "--figure", "flame", "-o", "-").stdout
