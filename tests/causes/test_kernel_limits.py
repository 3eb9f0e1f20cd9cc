"""Hosts on which the kernel's records mean something else, or some of them are missing."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench/causes"))
from roots import cpu_quota

MS = 1_000_000
LAST_CPU = max(os.sched_getaffinity(0))
URGENTLY = ["nice", "-n", "-39"]  # or a loaded host starves the collector, and records are lost
CPUS = "/sys/devices/system/cpu"


@pytest.fixture
def record(open_folder, whylate, switches):
    """Records message 20 doing `action`, and gives the causes of its hop, and the hop."""

    def run(action, before=(), within=(), setup=(), **options):
        troubled = ["./troubled", *setup, "plain:20", action, "plain:5"]
        command = [*before, "./whylate", "record", "-qf", "-o", "run", "--", *within, *troubled]
        subprocess.run(command, cwd=open_folder, check=True, **options)
        (message,) = whylate.json("explain", open_folder / "run", "--id", 20)["messages"]
        (hop,) = message["hops"]
        return {each["cause"]: each["ns"] for each in hop["causes"]}, hop

    return run


@pytest.fixture
def text(open_folder, whylate):
    return lambda: whylate("explain", open_folder / "run", "--id", 20).stdout


def with_file(path, content):
    """The words before a command that show it `content` in place of a file of /proc or /sys."""
    script = f'echo {content} >fake && mount --bind fake {path} && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def outweigh_other_work(members):
    """On a loaded host the group would otherwise also be preempted for long."""
    group = Path(members.name).parent
    name, most = (
        ("cpu.weight", 10_000) if (group / "cpu.weight").exists() else ("cpu.shares", 262_144)
    )
    (group / name).write_text(str(most))


def record_with_a_stop(open_folder, troubled, before=(), is_ready=lambda: True, **options):
    """The collector is stopped between the program's two pauses."""
    command = [*before, "./whylate", "record", "-q", "-o", "run", "--", *troubled]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=open_folder, **pipes, **options) as recorder:
        for signal_number in (signal.SIGSTOP, signal.SIGCONT):
            recorder.stdout.readline()
            while signal_number == signal.SIGSTOP and not is_ready():
                time.sleep(0.01)
            recorder.send_signal(signal_number)
            recorder.stdin.write(b"\n")


def test_a_spent_deadline_budget_is_throttled(record, root, text):
    causes, hop = record("spin:12", setup=["deadline:4"])
    assert causes["throttled"] > 70 * MS
    assert causes.get("preempted", 0) < 5 * MS
    assert "preempted_by" not in hop
    assert "was throttled" in text()


@pytest.mark.parametrize("is_root", [True, False])
def test_a_spent_cgroup_quota_is_throttled(record, root, unprivileged, is_root):
    join = ["sh", "-c", 'echo 0 >&0 && exec "$@"', "sh"]
    with cpu_quota(5000, 100_000) as members:
        outweigh_other_work(members)
        causes, hop = record(
            "spin:20",
            before=URGENTLY + ([] if is_root else list(unprivileged)),
            within=join,
            stdin=members,
        )
    assert causes["throttled"] > 0.6 * hop["ns"] > 60 * MS


def test_throttlings_that_one_reading_covers_are_all_found(
    open_folder, whylate, switches, root, unprivileged
):
    """A collector in the program's cgroup stands still whenever the program does."""

    def has_met_the_program():
        stored = (open_folder / "run/process-1.wly").exists()
        return stored and whylate.json("info", open_folder / "run")["records"] == 40

    join = ["sh", "-c", 'echo 0 >&2 && exec "$@"', "sh"]
    troubled = [*join, "./troubled", "plain:20", "pause", "spin:30", "pause", "plain:5"]
    with cpu_quota(5000, 100_000) as members:
        outweigh_other_work(members)
        before = [*URGENTLY, *unprivileged]
        record_with_a_stop(open_folder, troubled, before, has_met_the_program, stderr=members)
    (message,) = whylate.json("explain", open_folder / "run", "--id", 20)["messages"]
    (hop,) = message["hops"]
    causes = {each["cause"]: each["ns"] for each in hop["causes"]}
    assert causes["throttled"] > 0.7 * hop["ns"] > 200 * MS


@pytest.fixture
def record_in_a_pod(record, root):
    """Records in a container whose parent has the quota, and that sees only `view` of cgroups."""

    def run(action, quota_us, view):
        with cpu_quota(quota_us, 100_000) as members:
            outweigh_other_work(members)
            pod = Path(members.name).parent
            container = pod / "container"
            if (pod / "cgroup.subtree_control").exists():
                (pod / "cgroup.subtree_control").write_text("+cpu")
            container.mkdir()
            script = f"mkdir view && mount --bind {container} view && umount -l {pod.parent}"
            if view == "nothing":
                script = "umount -l /sys/fs/cgroup"
            elif view == "before 6.6":
                script += "; mount --bind /dev/null view/cpu.stat.local"
            hide = [*URGENTLY, "unshare", "--mount", "sh", "-c", script + '; exec "$@"', "sh"]
            join = ["sh", "-c", f'echo 0 >&0 && exec taskset -c {LAST_CPU} "$@"', "sh"]
            try:
                if view == "its own group" and not (container / "cpu.stat.local").exists():
                    pytest.skip("needs Linux 6.6")
                with (container / "cgroup.procs").open("w") as own_members:
                    return record(action, before=hide, within=join, stdin=own_members)
            finally:
                container.rmdir()

    return run


@pytest.fixture
def bystander():
    """It takes every moment that its CPU has to spare, and hardly any other."""
    loop = [
        "taskset",
        "-c",
        str(LAST_CPU),
        "chrt",
        "--idle",
        "0",
        "sh",
        "-c",
        "echo; while :; do :; done",
    ]
    with subprocess.Popen(loop, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield
        process.kill()


def test_a_quota_above_the_container_is_throttled(record_in_a_pod, bystander):
    causes, hop = record_in_a_pod("spin:20", 5000, "its own group")
    assert causes["throttled"] > 0.6 * hop["ns"] > 60 * MS


@pytest.mark.parametrize("view", ["before 6.6", "nothing"])
def test_a_bystander_is_not_blamed_for_a_hidden_quota(
    record_in_a_pod, bystander, whylate, open_folder, text, view
):
    causes, hop = record_in_a_pod("spin:20", 5000, view)
    assert causes["unknown"] > 0.6 * hop["ns"] > 60 * MS
    assert hop.get("preempted_by") != "sh" and "sh (pid" not in text()
    assert "either preempted, or throttled" in " ".join(text().split())
    doubts = whylate.json("summary", open_folder / "run")["doubts"]
    assert "hidden_quota" in [doubt["name"] for doubt in doubts]


def test_a_hidden_quota_is_never_preemption_on_a_cpu_that_may_idle(record_in_a_pod):
    causes, hop = record_in_a_pod("spin:20", 5000, "nothing")
    assert causes.get("throttled", 0) + causes.get("unknown", 0) > 0.6 * hop["ns"] > 60 * MS


def test_a_real_time_rival_preempts_whatever_the_quota(record_in_a_pod):
    causes, _ = record_in_a_pod("hog:30", 1_000_000, "nothing")
    assert causes["preempted"] > 25 * MS


def test_short_throttlings_add_up_to_the_kernels_sum(record, root):
    """With 95% of each 2 ms, many last under 0.3 ms. One that runs into a rival's turn may count
    as part of that, so the recording with the least preemption is judged."""
    join = ["sh", "-c", 'echo 0 >&0 && exec "$@"', "sh"]
    runs = []
    while len(runs) < 10 and all(causes.get("preempted", 0) > 5 * MS for causes, _ in runs):
        with cpu_quota(1900, 2000) as members:
            causes, _ = record("spin:400", within=join, stdin=members)
            runs.append((causes, (Path(members.name).parent / "cpu.stat").read_text().splitlines()))
    causes, lines = min(runs, key=lambda run: run[0].get("preempted", 0))
    sums = {name: int(value) for name, value in map(str.split, lines)}
    kernels_ns = sums.get("throttled_time", 1000 * sums.get("throttled_usec", 0))
    assert "throttled" in causes or sums["nr_throttled"] < 10
    # The kernel's sum can exceed the hop's whole time off the CPU.
    within_ns = min(kernels_ns, sum(causes.values()) - causes["running"])
    assert 0.8 * within_ns - 4 * MS < causes.get("throttled", 0) < 1.5 * kernels_ns + 4 * MS


def test_a_quota_that_is_not_spent_leaves_a_preemption_as_it_is(record, root):
    join = ["sh", "-c", 'echo 0 >&0 && exec "$@"', "sh"]
    with cpu_quota(1_000_000, 100_000) as members:
        causes, _ = record("hog:30", within=join, stdin=members)
    assert causes["preempted"] > 25 * MS
    assert "throttled" not in causes


def test_cpus_outside_the_collectors_affinity_are_watched(record):
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    pinned = {"before": ["taskset", "-c", str(first)], "within": ["taskset", "-c", str(last)]}
    causes, hop = record("spin:30", **pinned)
    assert causes["running"] > 25 * MS
    assert hop["cpu"] == last


def test_cpus_that_are_only_possible_lock_no_memory(record, root, unprivileged):
    few = ["prlimit", "--memlock=0", *unprivileged]
    causes, _ = record("sleep:30", before=[*with_file(f"{CPUS}/possible", "0-511"), *few])
    assert causes["blocked"] > 25 * MS


def test_the_buffers_of_cpus_hold_no_descriptors(open_folder, switches):
    script = "ls -l /proc/$PPID/fd"
    command = ["./whylate", "record", "-q", "-o", "run", "--", "sh", "-c", script]
    listed = subprocess.check_output(command, cwd=open_folder, text=True)
    assert "/run" in listed
    assert "perf_event" not in listed


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_cpu_that_comes_online_is_not_taken_for_a_sleep(record, root, text):
    comes = f'cat online >fake; exec taskset -c {max(os.sched_getaffinity(0))} "$@"'
    before = ["sh", "-c", f'cat {CPUS}/online >online; exec "$@"', "sh"]
    before += with_file(f"{CPUS}/online", "0")
    causes, _ = record("spin:30", before=before, within=["sh", "-c", comes, "sh"])
    assert list(causes) == ["unknown"]
    assert "a CPU came online" in text()


@pytest.mark.parametrize("locked_kib", [0, 160])
def test_page_faults_are_counted_or_unknown_beside_other_recorders(
    record, unprivileged, locked_kib
):
    others = []
    for name in ("a", "b"):
        others += ["./whylate", "record", "-q", "-o", name, "--"]
    limit = ["prlimit", f"--memlock={locked_kib * 1024}"]
    _, hop = record("touch:20000", before=[*limit, *unprivileged, *others])
    assert hop.get("page_faults") is None or 19500 <= hop["page_faults"] <= 20500


@pytest.mark.parametrize("last", [["plain:200"], []])
def test_page_faults_that_the_kernel_dropped_are_unknown(
    open_folder, whylate, switches, unprivileged, last
):
    """The collector is stopped for the storm. The program goes on after it, or ends at once."""
    troubled = ["./troubled", "plain:20", "pause", "touch:20000", "pause", *last]
    # Root's buffers would meanwhile overflow with a loaded host's switches.
    record_with_a_stop(open_folder, troubled, before=unprivileged)
    (message,) = whylate.json("explain", open_folder / "run", "--id", 20)["messages"]
    assert message["hops"][0]["page_faults"] is None


def test_the_last_faults_of_a_burst_count_for_its_own_hop(record):
    _, hop = record("touch:8")
    assert 6 <= hop["page_faults"] <= 12


@pytest.mark.parametrize("clock", ["", "monotonic"])
@pytest.mark.parametrize("place", ["before", "within"])
def test_a_time_namespace_shifts_no_cause(record, root, place, clock):
    shifted = ["unshare", "--time", "--fork", "--monotonic", "-1"]
    environment = os.environ | ({"WHYLATE_CLOCK": clock} if clock else {})
    causes, hop = record("sleep:40", **{place: shifted}, env=environment)
    assert causes["blocked"] > 38 * MS
    assert "unknown" not in causes


def test_a_kernel_without_the_flag_for_preemption_says_so(record, unprivileged, text):
    causes, _ = record("sleep:40", before=["setarch", "--uname-2.6", *unprivileged])
    assert "blocked" not in causes
    assert causes["unknown"] > 38 * MS
    assert "before Linux 4.17" in text()


@pytest.mark.parametrize(("level", "capability"), [(2, "PERFMON"), (3, "SYS_ADMIN")])
def test_a_refusal_names_the_capability_of_its_level(open_folder, build, root, level, capability):
    command = with_file("/proc/sys/kernel/perf_event_paranoid", level)
    command += [build / "tests/without-perf", "./whylate", "doctor", "--json"]
    checks = json.loads(subprocess.check_output(command, cwd=open_folder))["checks"]
    (finding,) = [check["finding"] for check in checks if check["name"] == "context switches"]
    assert [name for name in ("PERFMON", "SYS_ADMIN") if name in finding] == [capability]


def test_switches_that_the_kernel_dropped_are_counted_and_given_as_the_reason(
    open_folder, whylate, switches, text, unprivileged
):
    troubled = ["./troubled", "plain:20", "pause", "naps:7000", "pause", "plain:5"]
    record_with_a_stop(open_folder, troubled, before=unprivileged)
    answer = whylate.json("explain", open_folder / "run", "--id", 20)
    assert "unknown" in [each["cause"] for each in answer["messages"][0]["hops"][0]["causes"]]
    assert "the kernel dropped" in text()
    assert whylate.json("summary", open_folder / "run")["lost_switches"] > 1000


@pytest.mark.parametrize(
    ("limit_kib", "may_lock", "most_kib"), [(0, "+", 65536), (8192, "-", 2048)]
)
def test_buffers_for_all_tasks_are_as_large_as_may_be_locked(
    open_folder, switches, root, limit_kib, may_lock, most_kib
):
    before = ["prlimit", f"--memlock={limit_kib * 1024}"]
    before += ["setpriv", "--bounding-set=-ipc_lock"] if may_lock == "-" else []
    script = "grep perf_event /proc/$PPID/maps"
    command = [*before, "./whylate", "record", "-q", "-o", "run", "--", "sh", "-c", script]
    lines = subprocess.check_output(command, cwd=open_folder, text=True).splitlines()
    ranges = [line.split()[0].split("-") for line in lines]
    kib = (
        max(int(end, 16) - int(start, 16) - os.sysconf("SC_PAGESIZE") for start, end in ranges)
        >> 10
    )
    fitting = [each for each in (512, 1024, 2048, 4096) if each * os.cpu_count() <= most_kib]
    assert kib == max(fitting, default=256)


def threads_named(pid, name):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text() == name + "\n"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def await_sleeps(task, count):
    def sleeps():
        return int((task / "status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])

    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has ended
        enough = sleeps() + count
        wait_until(lambda: sleeps() >= enough)


def test_no_switch_is_lost_while_the_last_stacks_are_named(
    open_folder, whylate, switches, root, unprivileged
):
    """The threads that name are held, as by a large program's symbols. After the program's end, one
    that does not record switches more often than the buffers hold, a part at a time."""
    seize, interrupt, detach = 0x4206, 0x4207, 17
    ptrace = ctypes.CDLL(None).ptrace
    parts = 5
    script = f"""echo $$; ./troubled plain:20 sleep:100 pause sleep:200 plain:5; exec 3<&0
        env -u WHYLATE_DIR ./troubled pause {"naps:2000 pause " * parts} <&3 &"""
    command = [*unprivileged, "./whylate", "record", "-q", "-o", "run", "--", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=open_folder, **pipes) as recorder:
        shell = Path(f"/proc/{int(recorder.stdout.readline())}")
        recorder.stdout.readline()
        namers = [int(task.name) for task in threads_named(recorder.pid, "whylate-name")]
        (collector,) = threads_named(recorder.pid, "whylate-collect")
        for tid in namers:
            assert ptrace(seize, tid, None, None) == ptrace(interrupt, tid, None, None) == 0
            os.waitpid(tid, 0x40000000)  # __WALL
        try:
            recorder.stdin.write(b"\n")
            recorder.stdout.readline()
            wait_until(lambda: not shell.exists())
            recorder.terminate()  # it no longer waits for descendants, and stops its collector
            await_sleeps(collector, 100)
            for _ in range(parts):
                recorder.stdin.write(b"\n")
                recorder.stdout.readline()
                await_sleeps(collector, 3)
        finally:
            for tid in namers:
                ptrace(detach, tid, None, None)
    assert whylate.json("summary", open_folder / "run")["lost_switches"] == 0


def test_an_overflow_after_a_program_has_ended_loses_nothing(
    open_folder, whylate, switches, unprivileged
):
    """While the collector is stopped, a process that does not record fills the buffers."""
    script = "./troubled plain:20 pause; env -i ./troubled naps:7000 pause"
    record_with_a_stop(open_folder, ["sh", "-c", script], before=unprivileged)
    assert whylate.json("summary", open_folder / "run")["lost_switches"] == 0
