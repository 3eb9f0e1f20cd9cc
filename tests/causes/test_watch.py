"""Triggers, warm-up, hold-off and disk use of `whylate watch`, in real time."""

import os
import shutil
import signal
import subprocess
import time

import pytest

BRIEF = ["--before", "100ms", "--after", "100ms"]
EAGER = [*BRIEF, "--warm-up", "0", "--hold-off", "0"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "kept"


@pytest.fixture
def watch(whylate, build, folder):
    """Runs tests/troubled.c to its end, and returns what watch said."""
    troubled = build / "tests/troubled"
    return lambda flags, *actions: (
        whylate("watch", "-o", folder, *flags, "--", troubled, *actions).stderr
    )


@pytest.fixture
def start(whylate, build, folder):
    """Starts a watch. Its program goes on from each `pause` at resume()."""
    started = []

    def run(flags, *actions):
        program = [build / "tests/troubled", *actions]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [whylate.path, "watch", "-o", folder, *flags, "--", *program]
        started.append(subprocess.Popen(command, text=True, **pipes))
        assert started[-1].stdout.readline() == "paused\n"
        return started[-1]

    yield run
    for process in started:
        process.communicate(timeout=60)
        assert process.returncode == 0


def resume(process):
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "paused\n"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def disk_bytes(path):
    return sum(each.stat().st_blocks * 512 for each in [path, *path.rglob("*")])


def reason(whylate, incident):
    return whylate.json("info", incident)["properties"]["trigger"]


@pytest.mark.sanitized
def test_a_missed_deadline_keeps_the_history_around_it(whylate, watch, folder):
    flags = [*EAGER, "--deadline", "300ms", "--from", "begin", "--to", "end"]
    said = watch(flags, "plain:300", "sleep:400", "plain:300")
    assert names(folder) == ["incident-0001"]
    incident = folder / "incident-0001"
    assert f"Next: whylate explain {incident}" in said
    assert reason(whylate, incident).startswith("message 300 took ")
    late, *others = whylate.json("explain", incident, "--worst", 1000)["messages"]
    assert late["id"] == "300"
    ids = sorted(int(each["id"]) for each in [late, *others])
    assert ids == list(range(ids[0], ids[-1] + 1))
    assert 200 <= ids[0] < 300 < ids[-1] <= 401
    assert whylate.json("info", incident)["lost"] == 0


def test_a_message_that_never_ends_is_a_trigger(whylate, watch, folder):
    said = watch([*EAGER, "--deadline", "250ms"], "plain:100", "stuck", "plain:2500")
    reasons = [reason(whylate, incident) for incident in sorted(folder.iterdir())]
    assert "message 100 had not got past begin after 1 s" in reasons
    suggested = said.split("Next: whylate ")[1].split()
    assert reasons[-1].startswith(f"message {whylate.json(*suggested)['messages'][0]['id']} ")


def test_a_message_that_seemed_finished_and_goes_on_is_a_trigger(whylate, watch, folder):
    watch([*EAGER, "--deadline", "250ms"], "tokens:1200", "gap:1800", "tokens:100")
    (incident,) = (
        each for each in folder.iterdir() if reason(whylate, each).startswith("message 1200 ")
    )
    (message,) = whylate.json("explain", incident, "--id", 1200)["messages"]
    assert message["total_ns"] > 1_800_000_000


def test_a_quiet_run_leaves_nothing(watch, folder):
    assert "saved 0 incidents" in watch([*EAGER, "--deadline", "5s"], "plain:50")
    assert names(folder) == []


@pytest.mark.sanitized
def test_a_call_in_the_program_is_a_trigger(whylate, watch, folder):
    watch(EAGER, "plain:20", "call", "plain:20")
    assert reason(whylate, folder / "incident-0001") == "the program asked"


@pytest.mark.parametrize("means", ["a signal", "the robot stopped"])
def test_a_person_can_trigger_even_in_the_warm_up(whylate, start, folder, means):
    process = start(["--before", "30s", "--after", "0"], "plain:20", "pause")
    if means == "a signal":
        process.send_signal(signal.SIGUSR1)
    else:
        whylate("trigger", folder, means)
    assert f"incident-0001: {means}" in process.stderr.readline()
    assert whylate.json("summary", folder / "incident-0001")["complete"] == 20


def test_trigger_needs_a_running_watch(whylate, tmp_path):
    assert "no `whylate watch` is running" in whylate("trigger", tmp_path, status=2).stderr


def test_warm_up_and_hold_off_ignore_triggers_and_count_them(watch, folder):
    flags = [*BRIEF, "--warm-up", "500ms", "--hold-off", "1min"]
    said = watch(flags, "call", "sleep:600", "call", "call", "sleep:200", "call", "plain:20")
    assert names(folder) == ["incident-0001"]
    assert "1 fell within an incident, 1 in the warm-up, and 1 in a hold-off" in said
    assert "in the warm-up (see --warm-up): the program asked" in said
    assert "(see --hold-off): the program asked" in said


def test_the_hold_off_hides_nothing_worse(whylate, watch, folder):
    flags = [*BRIEF, "--warm-up", "0", "--hold-off", "1min", "--deadline", "150ms"]
    said = watch(flags, "plain:50", "sleep:400", "sleep:200", "sleep:800", "plain:150", "call")
    reasons = sorted(reason(whylate, incident) for incident in folder.iterdir())
    assert [each.split(" took")[0] for each in reasons] == [
        "message 50",
        "message 52",
        "the program asked",
    ]
    assert "(see --hold-off): message 51 took" in said


def test_an_incident_goes_by_its_worst_message(whylate, watch, folder):
    flags = ["--warm-up", "0", "--after", "30s", "--deadline", "100ms"]
    said = watch(flags, "plain:50", "sleep:150", "sleep:400", "sleep:150")
    assert reason(whylate, folder / "incident-0001").startswith("message 51 took")
    assert said.endswith("--id 51\n")


@pytest.mark.sanitized
def test_a_loop_that_stops_is_a_trigger(whylate, start, folder, switches):
    # Enough cycles to show a loop, and too few for a loaded host to put it a deadline behind.
    process = start(["--period", "1ms", "--deadline", "400ms"], "plain:18", "pause")
    said = next(line for line in process.stderr if "no cycle came" in line)
    assert said.split()[1] == "saved"
    incident = said.split()[2].rstrip(":")
    (gap,) = whylate.json("explain", incident, "--period", "1ms", "--id", 17)["gaps"][-1:]
    assert (gap["before"], gap["root"]["cause"]) == (None, "blocked")


def test_a_loop_that_is_too_slow_throughout_is_a_trigger(watch):
    assert "saved 1 incident" in watch(["--period", "700us", "--after", "30s"], "plain:200")


def test_triggers_count_again_after_the_hold_off(watch, folder):
    watch([*BRIEF, "--warm-up", "0", "--hold-off", "100ms"], "call", "sleep:300", "call")
    assert names(folder) == ["incident-0001", "incident-0002"]


@pytest.mark.sanitized
def test_the_cap_removes_the_oldest_of_this_run_only(watch, folder):
    flags = ["--before", "1ms", "--after", "1ms", "--warm-up", "0", "--max-disk", "40K"]
    said = watch(flags, *["call", "plain:10"] * 8)
    assert "made way" in said and "no room" not in said
    earlier = names(folder)
    assert earlier == [f"incident-{n:04}" for n in range(9 - len(earlier), 9)]
    assert len(earlier) == 1 or sum(map(disk_bytes, folder.iterdir())) <= 40 << 10
    said = watch([*flags[:-1], "8K"], *["call", "plain:10"] * 8)
    assert "no room is left within --max-disk" in said.splitlines()[0]
    assert names(folder) == [*earlier, "incident-0016"]


@pytest.mark.sanitized
@pytest.mark.parametrize("fate", ["is killed too", "runs on", "lost its rings"])
def test_a_killed_watch_starts_again_and_keeps_its_history(
    whylate, build, watch, folder, fate, tmp_path, monkeypatch
):
    shared = tmp_path / "shared"
    shared.mkdir()
    monkeypatch.setenv("WHYLATE_SHM_DIR", str(shared))
    program = [build / "tests/troubled", "plain:300", "pause"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([whylate.path, "watch", "-o", folder, "--", *program], **pipes) as killed:
        assert killed.stdout.readline() == b"paused\n"
        if fate == "runs on":
            killed.kill()
        else:
            os.killpg(killed.pid, signal.SIGKILL)
            killed.stdout.read()
        killed.wait()
        if fate == "lost its rings":
            shutil.rmtree(*shared.iterdir())
        said = watch(EAGER, "plain:20", "call")
        killed.stdin.close()
        killed.stdout.read()
    assert "incident-0001: the last seconds of a watch that was killed" in said
    assert fate != "runs on" or "1 of the killed watch's processes still ran" in said
    assert names(folder) == ["incident-0001", "incident-0002"] and not list(shared.iterdir())
    assert whylate.json("summary", folder / "incident-0002")["complete"] <= 20
    history = whylate.json("info", folder / "incident-0001")
    if fate == "lost its rings":
        assert history["loss_unknown"] and "never saved" in history["warnings"][0]
    else:
        assert (history["records"], history["lost"], history["warnings"]) == (600, 0, [])
        assert "was killed" in history["properties"]["trigger"]


def test_a_second_watch_leaves_a_running_one_alone(whylate, start, folder):
    start(EAGER, "plain:20", "pause")
    assert "another collector" in whylate("watch", "-o", folder, "--", "true", status=2).stderr
    assert names(folder) == ["recent"]


def test_disk_use_stays_flat_and_the_history_stays_readable(whylate, start, folder):
    process = start(
        EAGER, "flood:1000", "pause", "flood:1000", "pause", "plain:50", "call", "pause"
    )
    for _ in range(2):
        time.sleep(0.3)
        written = sum(each.stat().st_size for each in (folder / "recent").iterdir())
        assert written > 500_000
        deadline = time.monotonic() + 30
        while disk_bytes(folder / "recent") > 64 << 10:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        resume(process)
    assert "incident-0001" in process.stderr.readline()
    assert 1 <= whylate.json("summary", folder / "incident-0001")["complete"] <= 50


def test_a_mistyped_stage_is_told_while_the_program_runs(start, folder):
    process = start([*EAGER, "--deadline", "1ms", "--to", "ennd"], "plain:100", "pause")
    assert "did you mean 'end'?" in process.stderr.readline()
    process.communicate()
    assert names(folder) == []


@pytest.mark.sanitized
def test_the_directory_of_a_watch_points_to_its_incidents(whylate, watch, folder):
    watch(EAGER, "plain:20", "call")
    assert str(folder / "incident-0001") in whylate("explain", folder, status=2).stderr


@pytest.mark.parametrize(
    "fatal, reasons", [("KILL", ["the program died of signal 9"]), ("TERM", [])]
)
def test_a_crash_is_a_trigger_even_in_the_warm_up(whylate, build, folder, fatal, reasons):
    program = ["sh", "-c", f'"$0" plain:50; kill -{fatal} $$', build / "tests/troubled"]
    status = 128 + getattr(signal, f"SIG{fatal}")
    whylate("watch", "-o", folder, "--", *program, status=status)
    assert [reason(whylate, each).split(" (")[0] for each in folder.iterdir()] == reasons
    assert all(whylate.json("summary", each)["complete"] == 50 for each in folder.iterdir())


def test_a_message_that_is_overdue_at_the_end_is_a_trigger(whylate, watch, folder):
    watch([*EAGER, "--deadline", "200ms"], "plain:100", "stuck", "plain:300")
    reasons = [reason(whylate, incident) for incident in folder.iterdir()]
    assert any(each.startswith("message 100 had not got past begin") for each in reasons)
