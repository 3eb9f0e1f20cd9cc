"""`whylate record` and `whylate clean`, as a user meets them."""

import shutil
import signal
import subprocess

import pytest

from record import stored_format

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize(
    "command, status",
    [
        (["true"], 0),
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -9 $$"], 137),
        (["./no-such-program"], 127),
        (["/dev/null"], 126),
    ],
)
def test_record_exits_as_its_program_did(rig, command, status):
    result = rig.whylate("record", "-o", rig.capture, "--", *command, status=status)
    assert ("check the program's path" if status in (126, 127) else "stamped nothing") in (
        result.stderr
    )


@pytest.mark.parametrize("flags", [["--ring-size", "lots"], ["--when-full", "panic"]])
def test_a_bad_flag_is_refused_before_anything_is_made(rig, flags):
    assert flags[1] in rig.record("plain", 1, flags=flags, status=2).stderr
    assert not rig.capture.exists()


def test_a_signal_is_passed_on(rig):
    command = [rig.whylate.path, "record", "-q", "-o", rig.capture, "--"]
    with subprocess.Popen(
        [*command, rig.scenario.path, "pauses", "10"], stdout=subprocess.PIPE
    ) as recording:
        recording.stdout.readline()
        recording.send_signal(signal.SIGTERM)
        assert recording.wait(60) == 128 + signal.SIGTERM
    assert len(rig.streams()[0].records) == 10 and not rig.left_in_shared_memory()


def test_a_capture_is_replaced_or_added_to_only_on_request(rig):
    def record(*flags, **options):
        return rig.whylate(
            "record", "-o", rig.capture, *flags, "--", rig.scenario.path, "plain", 5, **options
        )

    record()
    (rig.capture / "notes.txt").write_text("mine")
    assert "--force" in record(status=2).stderr
    record("--append")
    assert rig.info()["records"] == 10
    record("--force")
    assert rig.info()["records"] == 5 and (rig.capture / "notes.txt").read_text() == "mine"
    (rig.capture / "whylate.capture").unlink()
    assert "holds other files" in record("--force", status=2).stderr


def test_a_stamp_without_fields_takes_under_five_bytes(rig):
    rig.record("bare", 100_000, flags=["--when-full", "wait", "--ring-size", "256K"])
    stored = (rig.capture / "process-1.wly").read_bytes()
    assert rig.info()["records"] == 100_000 and len(stored) < 5 * 100_000
    assert any(chunk.codec == 1 for chunk in stored_format.chunks(stored))


def test_clean_saves_the_ended_keeps_the_homeless_and_leaves_the_running(rig, tmp_path):
    rig.fly("killed", 10, status=-9)
    rig.fly("killed", 10, status=-9, env={"WHYLATE_DIR": tmp_path / "gone"})
    shutil.rmtree(tmp_path / "gone")
    (rig.shared / "whylate-notes").mkdir()
    command = ["env", f"WHYLATE_DIR={tmp_path / 'live'}", rig.scenario.path, "pauses", "10"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        try:
            running.stdout.readline()
            report = rig.whylate("clean").stdout
            assert rig.whylate.json("info", tmp_path / "live")["records"] == 10
        finally:
            running.kill()
    assert "saved 1 " in report and "removed 0." in report and "1 are in use" in report
    assert f"of scenario: its capture is no longer at {tmp_path}/gone" in report
    assert len(stored_format.streams(rig.capture)[0].records) == 10
    assert "saved 1 ended programs' rings into their captures, and removed 1." in (
        rig.whylate("clean", "--discard").stdout
    )
    assert rig.left_in_shared_memory() == [rig.shared / "whylate-notes"]


@pytest.mark.parametrize("is_path_reused", [False, True])
def test_clean_keeps_the_rings_of_a_renamed_capture_until_it_is_read(rig, tmp_path, is_path_reused):
    rig.fly("killed", 4001, status=-9)
    renamed = rig.capture.rename(tmp_path / "renamed")
    if is_path_reused:
        rig.record("plain", 5)
    (rings,) = rig.left_in_shared_memory()
    assert f"Kept {rings} " in rig.whylate("clean").stdout
    assert rig.whylate.json("info", renamed)["records"] == 4001
    assert not rig.left_in_shared_memory()


def test_a_program_whose_capture_was_renamed_leaves_its_successor_alone(rig, tmp_path):
    command = ["env", f"WHYLATE_DIR={rig.capture}", rig.scenario.path, "bursts"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as first:
        print(7, file=first.stdin, flush=True)
        first.stdout.readline()
        renamed = rig.capture.rename(tmp_path / "renamed")
        with subprocess.Popen(command, text=True, **pipes) as second:
            print(1, file=second.stdin, flush=True)
            second.stdout.readline()
            assert "If it was moved" in first.communicate()[1]
            second.communicate("2\n")
    assert (rig.whylate.json("info", renamed)["records"], rig.info()["records"]) == (7, 3)


@pytest.mark.parametrize(
    "command, status",
    [
        (["./typo"], 127),
        (["/dev/null"], 126),
        (["env", "./typo"], 127),
        (["sh", "-c", "exit 2"], 2),
        (["sh", "-c", '"$0" plain 0; exit 1', "SCENARIO"], 1),
        (["true"], 0),
    ],
)
def test_force_replaces_a_capture_only_once_the_program_has_started(rig, command, status):
    rig.fly("plain", 10)
    rig.fly("killed", 5, status=-9)
    files = sorted(rig.capture.iterdir())
    command = [rig.scenario.path if word == "SCENARIO" else word for word in command]
    result = rig.whylate("record", "--force", "-o", rig.capture, "--", *command, status=status)
    if status == 0:
        assert [path.name for path in rig.capture.iterdir()] == ["whylate.capture"]
    else:
        assert "was not replaced" in result.stderr and "0 records" not in result.stderr
        assert sorted(rig.capture.iterdir()) == files and rig.info()["records"] == 15
    assert not rig.left_in_shared_memory()


def test_a_capture_that_a_killed_record_set_aside_is_put_back(rig):
    rig.fly("plain", 10)
    rig.whylate(
        "record", "--force", "-o", rig.capture, "--", "sh", "-c", "kill -9 $PPID", status=-9
    )
    aside = rig.capture / "whylate.replaced"
    assert str(aside) in rig.whylate("info", rig.capture).stderr
    assert rig.whylate.json("info", aside)["records"] == 10
    assert "already" in rig.whylate("record", "-o", rig.capture, "--", "true", status=2).stderr
    assert rig.info()["records"] == 10 and not rig.info()["warnings"]


def test_force_keeps_the_capture_if_there_is_no_place_for_rings(whylate, rig, tmp_path):
    rig.fly("plain", 10)
    command = "record", "--force", "-o", rig.capture, "--", rig.scenario.path, "plain", 3
    refusal = whylate(*command, env={"WHYLATE_SHM_DIR": tmp_path / "none"}, status=2).stderr
    assert "WHYLATE_SHM_DIR" in refusal and rig.info()["records"] == 10


def test_a_warning_of_the_probes_is_one_line(rig, program, tmp_path):
    variables = {"WHYLATE_DIR": rig.capture, "WHYLATE_SHM_DIR": tmp_path / "a\nb\x85c\u202ed"}
    assert "a?b?c?d" in program("tests/script")(input="t 1 stage a 1\n", env=variables).stderr


def test_the_replaced_capture_goes_while_the_program_runs(rig):
    rig.fly("killed", 5, status=-9)
    script = '"$0" plain 3; while test -e "$1/whylate.replaced"; do sleep 0.01; done; exit 127'
    program = ["sh", "-c", script, rig.scenario.path, rig.capture]
    rig.whylate("record", "--force", "-o", rig.capture, "--", *program, status=127)
    assert rig.info()["records"] == 3 and not rig.left_in_shared_memory()


def test_reading_a_copy_leaves_the_rings_to_the_original(rig, tmp_path):
    rig.fly("killed", 10, status=-9)
    copy = shutil.copytree(rig.capture, tmp_path / "copy")
    assert rig.whylate.json("info", copy)["records"] == 10
    assert rig.info()["records"] == 10 and not rig.left_in_shared_memory()


def test_rings_that_vanished_are_reported(rig):
    rig.fly("killed", 10, status=-9)
    shutil.rmtree(*rig.left_in_shared_memory())
    info = rig.info()
    assert info["loss_unknown"] and "never saved" in info["warnings"][0]


def test_a_file_cut_short_is_read_with_a_warning(rig):
    rig.fly("plain", 10_000)
    file = rig.capture / "process-1.wly"
    stored = file.read_bytes()
    third = [c for c in stored_format.chunks(stored) if c.type == stored_format.RECORDS][2]
    file.write_bytes(stored[: third.end - 1])
    assert [row["id"] for row in rig.rows()] == list(range(2 * 4096))
    assert "process-1.wly is cut short" in rig.whylate("summary", rig.capture).stderr


def test_an_emptied_count_hides_no_recorder(rig):
    rig.fly("forks", 10)
    (rig.capture / "whylate.capture").write_bytes(b"")
    assert len(rig.info()["streams"]) == 3


def test_an_unknown_chunk_is_passed_over_and_a_later_version_refused(rig):
    rig.fly("plain", 10)
    file = rig.capture / "process-1.wly"
    stored = file.read_bytes()
    file.write_bytes(stored_format.make_chunk(200, b"head", b"body") + stored)
    assert (rig.info()["records"], rig.info()["warnings"]) == (10, [])
    file.write_bytes(stored_format.make_chunk(stored_format.PROCESS, version=2) + stored)
    assert "use a newer one" in rig.whylate("info", rig.capture, status=2).stderr
