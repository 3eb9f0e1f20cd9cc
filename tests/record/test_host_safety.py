"""Whatever the program or its machine does, the program runs on and no record goes uncounted."""

import json
import os
import resource
import shutil
import socket
import stat
import subprocess
import sys

import pytest

from record import stored_format


def ids_of(stream):
    return [record.id for record in stream.records]


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_child_gets_its_own_ring_across_fork_and_exec(rig, run):
    run("forks", 500)
    parent, child, executed = rig.streams()
    assert ids_of(parent)[:-1] == list(range(1000))
    assert ids_of(child)[:-1] == list(range(1000, 1500))
    assert ids_of(executed) == list(range(500))
    assert child.role == parent.role and child.tid == executed.tid != parent.tid
    assert 2**40 <= ids_of(parent)[-1] != ids_of(child)[-1] >= 2**40
    assert not rig.left_in_shared_memory()


@pytest.mark.sanitized
@pytest.mark.parametrize("recorder", ["default", "private"])
def test_a_child_cannot_harm_its_parents_explicit_stream(rig, recorder):
    (line,) = rig.fly("forks_with_a_stream", 1000, recorder).stderr.splitlines()
    assert "fork" in line
    (stream,) = rig.streams()
    assert (ids_of(stream), stream.lost) == (list(range(2000)), 0)


def test_a_daemon_that_closes_every_descriptor_is_followed(rig):
    rig.record("daemonises", 500)
    assert [ids_of(s) for s in rig.streams()] == [list(range(500)), list(range(500, 1500))]
    assert not rig.left_in_shared_memory()


NOWHERE = {"WHYLATE_DIR": "/dev/null/run"}


@pytest.mark.parametrize("plugin", [None, "plugin-whylate.so"])
def test_a_warning_stays_out_of_the_file_that_took_descriptor_2(rig, build, tmp_path, plugin):
    argument = [build / "tests" / plugin] if plugin else []
    rig.fly("reuses_standard_error", 1, *argument, env=NOWHERE, cwd=tmp_path)
    assert (tmp_path / "data").read_bytes() == b""
    assert "nothing is recorded" in rig.fly("plain", 1, env=NOWHERE).stderr


def test_a_warning_is_not_sent_to_a_client_of_inetd(rig):
    client, server = socket.socketpair()
    with client:
        with server:
            streams = {"stdin": server, "stdout": server, "stderr": server}
            subprocess.run([rig.scenario.path, "plain", "1"], env=NOWHERE, check=True, **streams)
        assert b"whylate" not in client.recv(4096)


def test_a_warning_does_not_wait_for_a_full_pipe(rig):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with open(reader), open(writer):
        os.write(writer, bytes(1 << 24))
        os.set_blocking(writer, True)
        command = [rig.scenario.path, "plain", "1"]
        subprocess.run(command, env=NOWHERE, stderr=writer, check=True, timeout=60)


@pytest.mark.parametrize("closes", [False, True])
def test_python_warns_only_on_the_standard_error_that_it_inherited(build, tmp_path, closes):
    script = "import os; os.close(2); data = open('data', 'w'); " if closes else ""
    result = subprocess.run(
        [sys.executable, "-c", script + "import whylate; whylate.stamp('a', 1)"],
        env=os.environ | NOWHERE | {"PYTHONPATH": str(build / "python")},
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    assert (b"nothing is recorded" in result.stderr) != closes
    assert not closes or (tmp_path / "data").read_bytes() == b""


@pytest.mark.parametrize("plugin", ["plugin-whylate-shared.so", "plugin-whylate.so"])
def test_a_plugin_is_unloaded_and_loaded_again(rig, run, build, plugin):
    run("plugins", 5, build / "tests" / plugin)
    records = [(r.event, r.id, r.fields) for s in rig.streams() for r in s.records]
    assert records == [("plugin.work", n, {"twice": 2 * n}) for n in range(5)]
    assert not rig.left_in_shared_memory()


def test_an_unloaded_copy_of_the_library_gives_its_rings_back(rig, build):
    mapped_rings = rig.fly("plugins", 5, build / "tests/plugin-whylate.so").stdout
    assert int(mapped_rings) == 0


@pytest.mark.parametrize("way, count", [("record", 100_000), ("fly", 5000)])
def test_many_short_threads_take_no_more_than_a_few(rig, way, count):
    run, small = getattr(rig, way), {"WHYLATE_RING_SIZE": "512K"}
    few = run("threads", 100, env=small).stdout
    shutil.rmtree(rig.capture)
    # Each thread waits twice for a CPU, which on a crowded machine is most of the time.
    many = run("threads", count, env=small, timeout=600).stdout
    assert many == few, "mappings or descriptors grew"
    info = rig.info()
    assert info["records"] + info["lost"] == count and not info["loss_unknown"]
    assert len(list(rig.capture.iterdir())) == 2


@pytest.mark.sanitized
def test_a_timer_signal_stamps_in_the_middle_of_stamps(rig):
    result = rig.fly("signals", 1000, env={"WHYLATE_RING_SIZE": "512K"})
    ticks, timers = map(int, result.stdout.split())
    (stream,) = rig.streams()
    assert len(stream.records) + stream.lost == ticks + timers
    kept = [r.id for r in stream.records if r.event == "tick"]
    assert kept == list(range(ticks - len(kept), ticks))
    kept = sorted(r.id for r in stream.records if r.event == "timer")
    assert kept == list(range(timers - len(kept), timers))


def test_every_stamp_of_a_signal_handler_is_kept(rig):
    result = rig.record("signals", 2000, flags=["--when-full", "wait", "--ring-size", "1M"])
    info = rig.info()
    counts = {event["name"]: event["records"] for event in info["events"]}
    assert [counts["tick"], counts["timer"]] == list(map(int, result.stdout.split()))
    assert (info["lost"], info["warnings"]) == (0, [])


def test_two_containers_with_equal_pids_are_kept_apart(rig, contained):
    container = 'WHYLATE_DIR="$RUN" unshare --pid --fork --mount-proc "$SCENARIO" plain'
    contained(f"{container} 300 & {container} 400; wait")
    assert [recorder.pid for recorder in stored_format.recorders(rig.capture)] == [1, 1]
    assert sorted(map(ids_of, rig.streams())) == [list(range(300)), list(range(400))]


@pytest.mark.parametrize(
    "size, message, is_counted",
    [
        ("64k", "nothing is recorded", False),
        ("500k", "no ring for", True),
        ("2m", "smaller rings", True),
    ],
)
def test_tiny_shared_memory_gets_one_message(rig, contained, size, message, is_counted):
    result = contained(f"""
        mount -t tmpfs -o size={size} none "$WHYLATE_SHM_DIR"
        WHYLATE_DIR="$RUN" "$SCENARIO" roles 20000
        ls "$WHYLATE_SHM_DIR" """)
    (line,) = result.stderr.splitlines()
    assert message in line and str(rig.shared) in line and result.stdout == ""
    info = rig.info()
    assert info["records"] + info["lost"] == 60_000 * is_counted
    assert info["loss_unknown"] != is_counted


@pytest.mark.parametrize("size", [0, 100_000, 2 << 20])
def test_a_limit_on_file_sizes_does_not_kill_the_program(rig, size):
    (line,) = rig.fly("plain", 1000, preexec_fn=limit_files_to(size)).stderr.splitlines()
    assert "File too large" in line and not rig.left_in_shared_memory()


@pytest.mark.parametrize("policy", ["overwrite", "drop", "wait"])
@pytest.mark.parametrize("launch", ['"$WHYLATE" record -q -o "$RUN/a" --', 'WHYLATE_DIR="$RUN/a"'])
def test_a_full_disk_loses_nothing_unaccounted(rig, contained, launch, policy):
    rig.capture.mkdir()
    result = contained(f"""
        mount -t tmpfs -o size=32k none "$RUN"
        WHYLATE_WHEN_FULL={policy} {launch} "$SCENARIO" plain 2000000
        "$WHYLATE" export "$RUN/a" --format jsonl -o /dev/null 2>/dev/null
        "$WHYLATE" info --json "$RUN/a" > "$RUN-full.json"
        mount -o remount,size=64m "$RUN"
        "$WHYLATE" info --json "$RUN/a" """)
    assert "No space left on device" in result.stderr
    while_full = json.loads(rig.capture.with_name("run-full.json").read_text())
    for info in while_full, json.loads(result.stdout):
        assert info["records"] + info["lost"] == 2_000_000 and not info["loss_unknown"]
    assert not rig.left_in_shared_memory()


@pytest.mark.sanitized
@pytest.mark.parametrize("target", ["header", "sequence", "fill", "marker", "record"])
def test_a_program_that_writes_over_its_ring_is_found_out(rig, target):
    rig.fly("scribbles", 1400, target)
    info = rig.info()
    assert info["loss_unknown"] and "wrote over" in info["warnings"][0]
    assert info["records"] + info["lost"] <= 1400
    assert all(row["ordinal"] == row["id"] for row in rig.rows())


def test_rings_and_captures_are_private(rig):
    rig.fly("killed", 10, status=-9, umask=0)
    paths = [*rig.shared.rglob("*"), rig.capture, *rig.capture.iterdir()]
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in paths}
    rig.whylate("info", rig.capture, umask=0)
    modes["saved"] = stat.S_IMODE((rig.capture / "process-1.wly").stat().st_mode)
    assert len(modes) == 7 and set(modes.values()) == {0o600, 0o700}


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
@pytest.mark.parametrize("name", ["whylate.capture", "process-1.wly", "process-1.live"])
def test_a_planted_link_does_not_redirect_a_write(rig, tmp_path, name, link):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    rig.capture.mkdir()
    getattr(rig.capture / name, link)(victim)
    assert str(rig.capture) in rig.fly("plain", 10).stderr
    rig.whylate("clean", "--discard")
    assert victim.read_text() == "precious" and not rig.left_in_shared_memory()


def test_a_pointer_cannot_make_whylate_remove_other_files(rig, tmp_path):
    rig.fly("plain", 10)
    victim = tmp_path / "whylate-0123456789abcdef"
    victim.mkdir()
    for name in "area", "ring-0":
        (victim / name).write_text("precious")
    (rig.shared / victim.name).symlink_to(victim)
    for path in victim, rig.shared / victim.name, f"{victim}/../{victim.name}":
        (rig.capture / "process-1.live").write_text(f"{path}\n")
        rig.info()
        rig.whylate("clean", "--discard")
        rig.record("plain", 10)
    assert [path.read_text() for path in victim.iterdir()] == ["precious"] * 2


def test_a_role_is_never_a_path(rig, tmp_path):
    rig.record("named", 1, "../x")
    assert [stream.role for stream in rig.streams()] == ["../x"]
    assert list(tmp_path.iterdir()) == [rig.capture] and not rig.left_in_shared_memory()
