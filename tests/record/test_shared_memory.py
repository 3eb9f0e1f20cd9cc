"""Rings leave most of shared memory to the program, start small, and grow as they are needed."""

import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from record import stored_format

LAUNCHES = {"record": '"$WHYLATE" record -q -o "$RUN" --', "fly": 'WHYLATE_DIR="$RUN"'}


@pytest.fixture
def crowd(rig, contained, build):
    """Runs tests/crowd.c in shared memory of a given size, and gives what was recorded."""

    def run(mebibytes, launch, arguments):
        result = contained(f"""
            mount -t tmpfs -o size={mebibytes}m none "$WHYLATE_SHM_DIR"
            {LAUNCHES[launch]} '{build}/tests/crowd' {arguments} > /dev/null
            "$WHYLATE" info --json "$RUN"
            test -z "$(ls "$WHYLATE_SHM_DIR")" """)
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize("launch", LAUNCHES)
@pytest.mark.parametrize(
    "mebibytes, writers, stamps, words",
    [
        (64, 40, 1500, ""),
        (64, 40, 1500, "named"),
        (64, 40, 1500, "named old-kernel"),
        (64, 40, 900, "processes"),
        (64, 40, 900, "processes named"),
        (512, 600, 900, ""),
        (512, 600, 900, "named"),
    ],
)
def test_all_writers_are_recorded_and_most_is_left(
    crowd, launch, mebibytes, writers, stamps, words
):
    info = crowd(mebibytes, launch, f"{writers} {stamps} {mebibytes * 55 // 100} {words}")
    assert [stream["records"] for stream in info["streams"]] == [stamps] * writers
    assert (info["lost"], info["loss_unknown"]) == (0, False)


@pytest.mark.parametrize("words", ["", "processes", "old-kernel"])
def test_writers_that_outrun_the_collector_still_leave_most(crowd, words):
    info = crowd(16, "record", f"12 300000 8 {words}")
    assert info["records"] + info["lost"] == 12 * 300_000 and len(info["streams"]) == 12


def test_more_writers_than_fit_lose_their_records_and_not_the_program(crowd):
    info = crowd(8, "fly", "300 10 4")
    assert info["records"] + info["lost"] == 3000 and info["records"] > 500 and info["lost"] > 0


def test_one_thread_in_a_container_gets_its_whole_ring(crowd):
    assert [s["ring_bytes"] for s in crowd(64, "fly", "1 10 0")["streams"]] == [8 << 20]


def test_locking_all_memory_does_not_fill_rings_that_are_small(rig):
    if subprocess.run([rig.scenario.path, "bursts", "0", "locked"], input=b"").returncode:
        pytest.skip("this user may not lock its memory")
    bursts = Bursts(rig, argument="locked")
    with bursts.collector:
        bursts.stamp_unread(3000)
        bursts.wait_until_read()
        assert sum(file.stat().st_blocks * 512 for file in rig.shared.glob("*/*")) < 4 << 20
    assert rig.info()["records"] == 3001


def test_definitions_get_their_pages_later_where_memory_is_short(rig, contained):
    contained("""
        mount -t tmpfs -o size=8m none "$WHYLATE_SHM_DIR"
        WHYLATE_DIR="$RUN" "$SCENARIO" too_many_events 5000""")
    assert len(rig.info()["events"]) == 5000


def test_a_first_stamp_under_a_collector_prepares_few_pages(rig, build):
    """A whole ring is 2,048 of them. Threads past the spare rings make a small one."""
    command = ["record", "-q", "-f", "-o", rig.capture, "--", build / "tests/crowd"]
    assert int(rig.whylate(*command, 20, 1, 0).stdout) < 16
    assert int(rig.whylate(*command, 50, 1, 0).stdout) < 32


def test_the_collector_makes_the_rings_of_later_threads(rig):
    rig.record("keeps_hiring", 100)
    assert [(len(s.records), s.lost) for s in rig.streams()] == [(1, 0)] * 100
    assert not rig.left_in_shared_memory()


def test_a_forked_child_has_joined_before_its_first_stamp(rig):
    rig.record("forks_many", 20)
    assert sorted(r.id for s in rig.streams() for r in s.records) == list(range(21))
    assert not rig.left_in_shared_memory()


def test_children_that_never_stamp_soon_stop_joining(rig):
    rig.record("forks_many", 270, shutil.which("true"))
    assert [len(s.records) for s in rig.streams()] == [1]
    assert (rig.capture / "whylate.capture").stat().st_size <= 1 + 256
    assert not rig.left_in_shared_memory()


def test_a_child_that_has_not_stamped_holds_nothing_up_and_may_stamp_later(rig):
    command = [rig.whylate.path, "record", "-q", "-o", rig.capture, "--", rig.scenario.path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "leaves_a_helper", "5"], **pipes) as recorder:
        assert recorder.wait(timeout=60) == 0
        assert not rig.left_in_shared_memory()
        recorder.communicate()
    assert [(len(s.records), s.lost) for s in rig.streams()] == [(5, 0)] * 2
    assert not rig.left_in_shared_memory()


@pytest.mark.parametrize("confinement", ["seccomp", "file-size"])
def test_a_child_that_could_not_join_and_never_stamps_comes_to_no_harm(rig, confinement):
    assert rig.record("forks_confined", 5, confinement, flags=["-q"]).stderr == ""
    info = rig.info()
    assert (info["records"], info["loss_unknown"], info["warnings"]) == (5, False, [])
    assert not rig.left_in_shared_memory()


@pytest.mark.parametrize("step", range(4))
def test_a_recorder_that_is_killed_as_it_starts_has_lost_nothing(rig, step):
    rig.record("dies_joining", step, flags=["-q"])
    assert not rig.left_in_shared_memory()
    info = rig.info()
    assert (info["records"], info["loss_unknown"], info["warnings"]) == (1, False, [])
    assert len(rig.streams()) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has these rights to give up")
@pytest.mark.parametrize("is_jailed", [False, True])
@pytest.mark.parametrize("who, records", [("worker", 500), ("parent", 0)])
def test_a_worker_without_rights_is_recorded_or_counted(rig, tmp_path, is_jailed, who, records):
    jail = tmp_path / "jail"
    jail.mkdir()
    env = {"JAIL": jail} if is_jailed else {}
    said = rig.record("gives_up_rights", 500, who, flags=["-q"], env=env).stderr
    assert not list(jail.iterdir())
    assert said == "" if records else "nothing is recorded" in said
    info = rig.info()
    assert (info["records"], info["lost"], info["loss_unknown"]) == (records, 500 - records, False)
    assert not rig.left_in_shared_memory()


class Bursts:
    """A thread without whylate_thread_begin(), which stamps while its collector stands still."""

    def __init__(self, rig, *flags, argument=""):
        command = [rig.whylate.path, "record", "-q", "-o", rig.capture, *flags, "--"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        program = [rig.scenario.path, "bursts", "0", argument]
        self.collector = subprocess.Popen([*command, *program], **pipes)
        self.rig, self.written = rig, 0
        self.stamp(1)

    def stamp(self, count):
        self.collector.stdin.write(b"%d\n" % count)
        self.collector.stdin.flush()
        self.written = int(self.collector.stdout.readline())

    def stamp_unread(self, count):
        self.collector.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.collector.pid, os.WSTOPPED)
        self.stamp(count)
        self.collector.send_signal(signal.SIGCONT)

    def wait_until_read(self):
        (ring,) = self.rig.shared.glob("*/ring-0")
        with ring.open("rb", buffering=0) as file:
            for _ in range(30_000):
                header = memoryview(os.pread(file.fileno(), 72, 0)).cast("Q")
                if header[8] + 1 == header[0]:
                    return ring.stat().st_blocks * 512
                time.sleep(0.001)
        pytest.fail("the collector does not read")


@pytest.mark.sanitized
@pytest.mark.parametrize("policy", ["overwrite", "drop"])
def test_a_ring_grows_only_to_keep_what_is_unread(rig, policy):
    bursts, dice = Bursts(rig, "--when-full", policy), random.Random(policy)
    with bursts.collector:
        for _ in range(20):
            bursts.stamp(200)
            assert bursts.wait_until_read() <= 64 << 10
        for longest in range(1000, 7000, 500):
            bursts.stamp_unread(dice.randrange(longest // 2, longest))
            assert bursts.wait_until_read() < 32 * longest + (128 << 10)
    (stream,) = stored_format.streams(rig.capture)
    assert [r.id for r in stream.records] == list(range(bursts.written)) and not stream.lost


@pytest.mark.sanitized
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_ring_that_has_grown_to_its_size_keeps_its_latest_records(rig, is_killed):
    bursts = Bursts(rig, "--ring-size", "256K")
    with bursts.collector:
        for count in 1300, 1700, 2900:
            bursts.stamp_unread(count)
            bursts.wait_until_read()
        if is_killed:
            bursts.collector.kill()
            bursts.stamp(30_000)
        else:
            bursts.stamp_unread(30_000)
        bursts.collector.stdin.close()
        bursts.collector.stdout.read()
    (stream,) = rig.streams()
    ids = [record.id for record in stream.records]
    assert len(ids) + stream.lost == bursts.written and ids == sorted(set(ids))
    assert ids[-31 * 249 :] == list(range(bursts.written - 31 * 249, bursts.written))
    assert all(record.id == record.ordinal for record in stream.records)
    assert rig.info()["streams"][0]["ring_bytes"] == 256 << 10 and not rig.info()["warnings"]


def test_a_named_thread_enlarges_the_small_ring_that_it_inherits(rig):
    rig.record("named_later", 600_000)
    info = rig.info()
    assert info["records"] + info["lost"] == 600_001 + 10
    assert [stream["ring_bytes"] for stream in info["streams"]] == [8 << 20] * 2


@pytest.mark.sanitized
def test_preparing_a_whole_ring_is_the_recorders_own_time(rig):
    rig.fly("spawns", 50, env={"WHYLATE_RING_SIZE": "64M"})
    (message,) = rig.whylate.json("explain", rig.capture, "--id", 49)["messages"]
    (hop,) = message["hops"]
    causes = {each["cause"]: each["ns"] for each in hop["causes"]}
    assert causes["recorder"] > 1_000_000 and sum(causes.values()) == hop["ns"]
    said = rig.whylate("explain", rig.capture, "--id", 49).stdout
    assert ("the recorder's own time" in said) == (causes["recorder"] > hop["ns"] / 2)
    info = rig.info()
    assert (info["records"], info["switches"], len(rig.rows())) == (100, 0, 100)


def test_waiting_for_room_is_the_recorders_own_time(rig):
    """Only a collector that stands still can make sure of a long wait."""
    script = 'sleep 0.05; kill -STOP $PPID; (sleep 0.4; kill -CONT $PPID) & exec "$@"'
    flags = ["--when-full", "wait", "--ring-size", "32K", "--no-switches"]
    program = ["sh", "-c", script, "-", rig.scenario.path, "waits_for_room", 600]
    rig.whylate("record", "-o", rig.capture, *flags, "--", *program)
    messages = rig.whylate.json("explain", rig.capture, "--worst", 600)["messages"]
    causes = [each for m in messages for hop in m["hops"] for each in hop["causes"]]
    assert max(each["ns"] for each in causes if each["cause"] == "recorder") > 1_000_000
