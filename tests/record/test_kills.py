"""SIGKILL for the program, the collector or both, at random instants.

WHYLATE_TEST_KILLS=1000 gives the long run."""

import ctypes
import os
import random
import select
import signal
import subprocess
import time

import numpy
import pyarrow.parquet
import pytest

KILLS = int(os.environ.get("WHYLATE_TEST_KILLS", 36))
STAMPS = 400_000
CASES = [
    (victims, policy)
    for victims in ("program", "collector", "program and collector")
    for policy in ("overwrite", "drop", "wait")
]

# The program is the collector's child, so its pid may be reused. Not every Python has these calls.
SYSTEM_CALL = ctypes.CDLL(None).syscall
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434


def kill(handle):
    SYSTEM_CALL(PIDFD_SEND_SIGNAL, handle, int(signal.SIGKILL), None, 0)


def record_and_kill(rig, victims, policy, dice):
    """Returns how many stamps the program is known to have finished."""
    progress = rig.capture.with_name("progress")
    progress.write_bytes(bytes(8))
    flags = ["--when-full", policy, "--ring-size", dice.choice(["32K", "256K", "2M"])]
    program = ["sh", "-c", 'echo $$; read go; exec "$@"', "-", rig.scenario.path, "endless"]
    command = [rig.whylate.path, "record", "-q", "-f", "-o", rig.capture, *flags, "--", *program]
    with subprocess.Popen(
        [*command, str(STAMPS), progress], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as collector:
        handle = SYSTEM_CALL(PIDFD_OPEN, int(collector.stdout.readline()), 0)
        assert handle >= 0
        try:
            collector.stdin.close()
            for victim in dice.sample(victims.split(" and "), victims.count(" and ") + 1):
                time.sleep(dice.uniform(0, 0.012))
                if victim == "collector":
                    collector.kill()
                else:
                    kill(handle)
            assert select.select([handle], [], [], 60)[0], "the program hangs"
        finally:
            kill(handle)
            os.close(handle)
    return int.from_bytes(progress.read_bytes(), "little")


@pytest.mark.parametrize("victims, policy", CASES)
def test_a_capture_survives_a_kill_at_any_instant(rig, victims, policy):
    dice = random.Random(victims + policy)
    table = rig.capture.with_name("records.parquet")
    counted = 0
    for _ in range(-(-KILLS // len(CASES))):
        finished = record_and_kill(rig, victims, policy, dice)
        if not finished and counted and sum(map(rig.info().get, ("records", "lost"))) == counted:
            continue  # a program that never stamped leaves the earlier capture
        assert "program" in victims or finished == STAMPS
        info = rig.info()
        # The kill may fall between a stamp and the note of it.
        counted = info["records"] + info["lost"]
        assert counted - finished in (0, 1)
        assert not rig.left_in_shared_memory()
        if finished:
            assert not info["loss_unknown"]
            assert all("set an earlier capture aside" in each for each in info["warnings"])
            rig.whylate("export", rig.capture, "-o", table)
            rows = pyarrow.parquet.read_table(table, columns=["id", "ordinal", "check"])
            ids, ordinals, checks = (column.to_numpy().astype("int64") for column in rows.columns)
            assert numpy.array_equal(ids, ordinals) and numpy.unique(ids).size == info["records"]
            assert numpy.array_equal(checks, ids * 2654435761 % 1000003)


def test_a_killed_collector_takes_nothing_from_a_ring_that_is_still_small(rig, build):
    program = [build / "tests/troubled", "flood:180", "pause", "flood:50"]
    command = [rig.whylate.path, "record", "-q", "-o", rig.capture, "--", *program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as collector:
        collector.stdout.readline()
        collector.kill()
        collector.wait()
        collector.stdin.close()
        collector.stdout.read()
    assert (rig.info()["records"], rig.info()["lost"]) == (2 * 100 * 230, 0)
