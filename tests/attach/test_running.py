"""record -p and watch -p: what they give of a running process, and that they leave it as it was."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

BREAKPOINT = 0xCC
MARKS = ["--usdt", "shop:order@arg1", "--function", "handle@arg1", "--usdt", "shop:shipped@arg2"]


def ask(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()
    return process.stdout.readline()


def state_of(server):
    """The semaphore of its USDT probe, and whether handle() has a breakpoint."""
    semaphore, first_byte = map(int, ask(server, "state").split())
    return semaphore, first_byte == BREAKPOINT


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def end(recorder):
    recorder.send_signal(signal.SIGINT)
    said = recorder.stderr.read()
    assert recorder.wait() == 0, said
    return said


@pytest.fixture
def attach(whylate, capture, start):
    def run(process, *flags, command="record", prefix=(), program=None, output=None):
        words = [command, "-o", output or capture.path, "-p", process.pid, *flags]
        recorder = start(*prefix, program or whylate.path, *words)
        line = recorder.stderr.readline()
        assert f"attached to process {process.pid}" in line, line
        return recorder

    return run


@pytest.fixture
def server(scenes, start, may_probe):
    process = start(scenes, "serve")
    assert state_of(process) == (0, False)
    return process


@pytest.mark.sanitized
def test_calls_of_old_threads_new_threads_and_children(server, attach, capture):
    ask(server, "calls")
    recorder = attach(server, "--function", "handle")
    for line in ("calls", "threads", "forks"):
        ask(server, line)
    end(recorder)
    assert [ending for ending, _ in capture.calls()["handle"]] == ["return"] * (20 + 301 + 39)
    assert capture.worst("--id", 16)["verdict"]["root"]["function"] == "write_journal"
    assert capture.passes() and server.poll() is None


def test_a_lock_is_followed_to_its_holder(server, attach, capture):
    recorder = attach(server, "--function", "look_up")
    ask(server, "lock")
    end(recorder)
    root = capture.worst()["verdict"]["root"]
    assert (root["role"], root["tie"], root["function"]) == ("holder", "holder", "write_journal")


def definitions_of(pid):
    script = "mount -t tracefs none /sys/kernel/tracing; cat /sys/kernel/tracing/uprobe_events"
    listed = subprocess.check_output(["unshare", "-m", "sh", "-c", script], text=True)
    return [line for line in listed.splitlines() if f"_{pid}/set" in line]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_process_is_left_as_it_was_and_no_other_is_touched(
    server, attach, scenes, start, capture, ending
):
    bystander = start(scenes, "serve")
    recorder = attach(server, *MARKS)
    assert state_of(server) == (1, True) and state_of(bystander) == (0, False)
    assert definitions_of(recorder.pid)
    ask(server, "calls")
    wait_until(lambda: (capture.path / "process-1.wly").exists() and len(capture.records()) == 80)
    recorder.send_signal(ending)
    recorder.wait()
    assert state_of(server) == (0, False)
    ask(server, "threads")
    assert server.poll() is None
    wait_until(lambda: not definitions_of(recorder.pid))
    assert capture.worst("--id", 15)["verdict"]["to"] == "handle.return"
    assert not list(capture.path.glob("*.live"))


def test_it_ends_with_the_process_or_after_its_duration(server, attach, capture):
    recorder = attach(server, "--function", "handle", "--duration", "50ms")
    assert recorder.wait(30) == 0 and "nothing that was named" in recorder.stderr.read()
    recorder = attach(server, "--function", "handle", "--force")
    ask(server, "calls")
    server.kill()
    assert recorder.wait(30) == 0 and len(capture.calls()["handle"]) == 20


@pytest.mark.sanitized
def test_lost_hits_are_counted_and_join_no_two_calls(server, attach, capture, whylate):
    recorder = attach(server, "--function", "handle", "--ring-size", "32K")
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: Path(f"/proc/{recorder.pid}/stat").read_text().split()[2] == "T")
    ask(server, "many")
    time.sleep(0.3)
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: "overflowed" in whylate("info", capture.path).stdout)
    ask(server, "calls")
    assert "larger --ring-size" in end(recorder)
    info = whylate.json("info", capture.path)
    assert info["lost"] > 0 and not capture.passes()
    assert info["records"] + info["lost"] <= 2 * 3020 + os.cpu_count()
    calls = capture.calls()["handle"]
    assert calls[-5][1] >= 100_000_000
    assert all(ns is None or ns < 300_000_000 for _, ns in calls[:-20])


def test_watch_keeps_a_late_call(server, attach, whylate, tmp_path):
    flags = ["--function", "handle", "--deadline", "50ms", "--warm-up", "0", "--after", "100ms"]
    watcher = attach(server, *flags, command="watch", output=tmp_path / "kept")
    ask(server, "calls")
    assert "saved" in watcher.stderr.readline()
    end(watcher)
    (message,) = whylate.json("explain", tmp_path / "kept/incident-0001", "--id", 16)["messages"]
    assert message["verdict"]["root"]["function"] == "write_journal"
    assert state_of(server) == (0, False)


def test_a_call_does_not_age_while_the_probes_are_removed(
    scenes, stamps, start, attach, capture, whylate, may_probe
):
    """That takes some 100 ms. Under load a call may be slow too, so the test finds its true age."""
    process = start(scenes, "steady")
    assert attach(process, "--function", "write_journal", "--duration", "200ms").wait(30) == 0
    properties = whylate.json("info", capture.path)["properties"]
    detached_ns = int(properties["detached_monotonic_ns"])
    assert detached_ns < int(properties["wall_clock_monotonic_last_ns"])
    calls = capture.calls()["write_journal"]
    begun_ns = max(ns for ns, _, stage, _ in capture.records() if stage == "write_journal")
    longest_ns = max(detached_ns - begun_ns, *(ns or 0 for _, ns in calls))
    whylate("check", capture.path, "-b", f"max={longest_ns * 102 // 100}ns")
    # A program that is added later is still judged to its own end.
    later_ns = time.monotonic_ns()
    subprocess.run([stamps], env={"WHYLATE_DIR": capture.path}, input=b"", capture_output=True)
    assert int(whylate.json("info", capture.path)["properties"]["detached_monotonic_ns"]) > later_ns


def test_watch_invents_no_incident_as_it_leaves(scenes, start, attach, tmp_path, may_probe):
    """A loaded host can hold up the last call of one run, but hardly that of each."""
    process = start(scenes, "steady")
    flags = ["--function", "write_journal", "--deadline", "20ms", "--warm-up", "0"]
    runs = (
        attach(process, *flags, "--duration", "50ms", command="watch", output=tmp_path / f"{run}")
        for run in range(5)
    )
    reports = (watcher.stderr.read() for watcher in runs)
    assert any("watched" in said and "had not got past" not in said for said in reports)


def test_a_call_that_hangs_as_whylate_leaves_is_overdue(
    scenes, start, attach, capture, whylate, tmp_path, may_probe
):
    process = start(scenes, "hang")
    recorder = attach(process, "--function", "write_journal")
    flags = ["--function", "write_journal", "--deadline", "300ms", "--warm-up", "0"]
    watcher = attach(process, *flags, command="watch", output=tmp_path / "kept")
    process.stdin.write("\n")
    process.stdin.flush()
    wait_until(lambda: (capture.path / "process-1.wly").exists() and len(capture.records()) == 41)
    time.sleep(0.35)
    assert "message 21 had not got past write_journal" in end(watcher)
    end(recorder)
    assert "overdue" in whylate("check", capture.path, "-b", "max=300ms", status=1).stdout


def test_an_open_call_ages_only_while_its_own_process_is_recorded(
    scenes, stamps, start, attach, capture, whylate, tmp_path, may_probe
):
    process = start(scenes, "hang")
    recorder = attach(process, "--function", "write_journal")
    process.stdin.write("\n")
    process.stdin.flush()
    wait_until(lambda: (capture.path / "process-1.wly").exists() and len(capture.records()) == 41)
    end(recorder)
    detached_ns = int(whylate.json("info", capture.path)["properties"]["detached_monotonic_ns"])
    age_ns = detached_ns - capture.records()[-1][0]
    time.sleep(0.05)
    later = tmp_path / "later"
    whylate("record", "-o", later, "--function", "handle", scenes, "three")

    def is_overdue(budget_ns, *inputs):
        command = [whylate.path, "check", *inputs, "-b", f"max={budget_ns}ns"]
        return "are overdue" in subprocess.run(command, capture_output=True, text=True).stdout

    for inputs in ([capture.path, later], [later, capture.path], [capture.path]):
        if len(inputs) == 1:
            own = {"WHYLATE_DIR": capture.path}
            subprocess.run([stamps], env=own, input=b"", capture_output=True)
        assert not is_overdue(age_ns, *inputs) and is_overdue(age_ns - 1, *inputs)


def test_a_process_whose_first_thread_has_ended(scenes, start, attach, capture, may_probe):
    process = start(scenes, "headless")
    wait_until(lambda: Path(f"/proc/{process.pid}/stat").read_text().split()[2] == "Z")
    recorder = attach(process, "--function", "handle")
    ask(process, "calls")
    end(recorder)
    assert [ending for ending, _ in capture.calls()["handle"]] == ["return"] * 20
    assert capture.worst("--id", 16)["verdict"]["root"]["function"] == "write_journal"
    assert capture.passes() and state_of(process) == (0, False)


@pytest.fixture
def folder(whylate, stamps):
    """One that any user can write to, with the programs."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        shutil.copy(whylate.path, name)
        shutil.copy(stamps, name)
        yield Path(name)


@pytest.fixture
def stamper(folder, start, unprivileged, switches, whylate):
    """Records by itself as an ordinary user, and has overwritten most of its ring."""
    settings = {"WHYLATE_DIR": str(folder / "own"), "WHYLATE_RING_SIZE": "64K"}
    process = start(*unprivileged, folder / "stamps", env={**os.environ, **settings})
    assert process.stdout.readline() == "ready\n"
    yield process
    process.kill()
    process.wait()
    whylate("info", folder / "own")


def assert_holder_is_found(message):
    waiter, holder = message["verdict"]["chain"]
    assert (waiter["function"], waiter["on"]) == ("look_up", "table_lock")
    assert (holder["role"], holder["call"]) == ("holder", "clock_nanosleep")


@pytest.mark.parametrize("is_root", [False, True])
def test_a_program_that_records_gets_the_kernels_evidence(
    stamper, attach, folder, unprivileged, whylate, is_root
):
    options = {"prefix": [] if is_root else unprivileged, "program": folder / "whylate"}
    recorder = attach(stamper, output=folder / "run", **options)
    for line in ("lock", "fork"):
        ask(stamper, line)
    end(recorder)
    summary = whylate.json("summary", folder / "run")
    assert (summary["messages"], summary["complete"], summary["lost"]) == (60, 60, 0)
    assert_holder_is_found(whylate.json("explain", folder / "run", "--id", 10016)["messages"][0])
    ask(stamper, "more")
    stamper.stdin.close()
    stamper.stdin = None
    assert stamper.wait() == 0
    own = whylate.json("info", folder / "own")
    assert own["records"] + own["lost"] == 2 * (10000 + 80)


def test_a_program_that_records_may_have_lost_its_first_thread(
    stamps, start, attach, capture, whylate, tmp_path
):
    process = start(stamps, "headless", env={**os.environ, "WHYLATE_DIR": str(tmp_path / "own")})
    wait_until(lambda: Path(f"/proc/{process.pid}/stat").read_text().split()[2] == "Z")
    assert process.stdout.readline() == "ready\n"
    recorder = attach(process)
    ask(process, "more")
    end(recorder)
    process.kill()
    process.wait()
    whylate("info", tmp_path / "own")
    assert whylate.json("summary", capture.path)["complete"] == 20


def test_the_evidence_can_go_into_its_own_capture(stamper, attach, folder, unprivileged, whylate):
    own = folder / "own"
    assert "leave out --force" in whylate("record", "-fo", own, "-p", stamper.pid, status=2).stderr
    if unprivileged:
        assert "as its user" in whylate("record", "-o", own, "-p", stamper.pid, status=2).stderr
    recorder = attach(stamper, output=own, prefix=unprivileged, program=folder / "whylate")
    ask(stamper, "lock")
    end(recorder)
    ask(stamper, "more")
    stamper.stdin.close()
    stamper.stdin = None
    assert stamper.wait() == 0
    assert_holder_is_found(whylate.json("explain", own, "--id", 10016)["messages"][0])
    assert whylate.json("explain", own, "--id", 10040)["messages"][0]["status"] == "complete"


def test_a_killed_watch_leaves_a_recording_program_its_rings(stamper, attach, folder, whylate):
    flags = ["--deadline", "50ms", "--warm-up", "0", "--after", "100ms"]
    watcher = attach(stamper, *flags, command="watch", output=folder / "kept")
    ask(stamper, "lock")
    assert "saved" in watcher.stderr.readline()
    watcher.kill()
    watcher.wait()
    incident = folder / "kept/incident-0001"
    assert_holder_is_found(whylate.json("explain", incident, "--id", 10016)["messages"][0])
    whylate("info", folder / "kept/recent")
    ask(stamper, "more")
    assert whylate.json("explain", folder / "own", "--id", 10040)["messages"]


def test_calls_beside_a_programs_own_probes(stamper, attach, whylate, capture, may_probe):
    recorder = attach(stamper, "--function", "look_up")
    ask(stamper, "lock")
    end(recorder)
    assert whylate.json("summary", capture.path)["complete"] == 21
    assert_holder_is_found(capture.worst("--id", 10016))


def test_what_cannot_be_attached_to(whylate, scenes, start, capture, folder, unprivileged):
    server = start(scenes, "serve")
    ask(server, "state")
    (thread,) = set(os.listdir(f"/proc/{server.pid}/task")) - {str(server.pid)}
    for flags, words in [
        (["-p", server.pid], "say what to time with --function"),
        (["-p", thread], f"give its process, -p {server.pid}"),
        (["-p", 2**31 - 1], "there is no process"),
        (["-p", 0], "takes a process's number"),
        (["-p", server.pid, "--when-full", "drop"], "cannot go with -p"),
    ]:
        assert words in whylate("record", "-o", capture.path, *flags, status=2).stderr
        assert not capture.path.exists()
    if unprivileged:
        command = [folder / "whylate", "record", "-o", folder / "run", "-p", server.pid]
        assert "as its user, or with sudo" in start(*unprivileged, *command).stderr.read()
