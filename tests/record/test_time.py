"""Stored times against the clock itself, and against times that the program gave."""

import os
import platform

import numpy
import pyarrow.compute
import pyarrow.parquet
import pytest

from record import stored_format

CLOCK_SOURCES = "/sys/devices/system/clocksource/clocksource0/available_clocksource"
HAND_OVERS = 1_000_000
CLOCKED_STAMPS = int(os.environ.get("WHYLATE_TEST_CLOCKED_STAMPS", 20))  # 50 a second


@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_a_stamp_lies_within_a_microsecond_of_readings_around_it(rig, run, clock):
    variables = {"WHYLATE_CLOCK": clock, "WHYLATE_RING_SIZE": "16M"}
    run("clocked", CLOCKED_STAMPS, env=variables, timeout=120 + CLOCKED_STAMPS)
    records = rig.streams()[0].records
    assert len(records) == 2 * CLOCKED_STAMPS
    for stamp, after in zip(records[::2], records[1::2], strict=True):
        assert stamp.id - 1000 < stamp.time_ns < after.id + 1000
    assert not clock or rig.info()["streams"][0]["clock"] == "monotonic"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two CPUs")
def test_no_polled_message_is_received_before_it_was_sent(rig):
    rig.record("hands_over", HAND_OVERS, flags=["--when-full", "wait"])
    table = rig.capture.with_name("records.parquet")
    rig.whylate("export", rig.capture, "-o", table)
    rows = pyarrow.parquet.read_table(table, columns=["id", "time_ns", "event"])
    ids, times = (rows[name].to_numpy().astype("int64") for name in ("id", "time_ns"))
    is_sent = pyarrow.compute.equal(rows["event"].cast("string"), "send").to_numpy()
    sent_ns = numpy.zeros(HAND_OVERS + 1, "int64")
    sent_ns[ids[is_sent]] = times[is_sent]
    latencies_ns = times[~is_sent] - sent_ns[ids[~is_sent]]
    assert is_sent.sum() == HAND_OVERS and (latencies_ns < 0).sum() == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only the TSC can be unfit")
def test_a_counter_that_the_kernel_distrusts_is_not_used(rig, contained):
    contained(f"""
        echo "hpet acpi_pm" > "$RUN.sources"
        mount --bind "$RUN.sources" {CLOCK_SOURCES}
        WHYLATE_DIR="$RUN" "$SCENARIO" plain 10""")
    assert [(s["clock"], s["records"]) for s in rig.info()["streams"]] == [("monotonic", 10)]


def test_a_counter_that_steps_back_is_reported(rig):
    rig.fly("steps_back", 10)
    info = rig.info()
    if info["streams"][0]["clock"] == "monotonic":
        pytest.skip("this host's counter is not used")
    (warning,) = info["warnings"]
    assert "stepped back 1 time" in warning and "WHYLATE_CLOCK=monotonic" in warning


@pytest.mark.sanitized
def test_back_dated_stamps_are_kept_as_given_in_a_ring_that_wraps(rig, program):
    times = [10**9 - 7 * n + 1000 * (n % 3) for n in range(5000)]
    script = "".join(f"main {time} stage a {n}\n" for n, time in enumerate(times))
    settings = {"WHYLATE_DIR": rig.capture, "WHYLATE_RING_SIZE": "32K"}
    program("tests/script")(input=script, env=settings)
    (stream,) = rig.streams()
    assert stream.lost and [r.time_ns for r in stream.records] == times[stream.lost :]
    assert [row["time_ns"] for row in rig.rows()] == sorted(times[stream.lost :])


@pytest.mark.sanitized
@pytest.mark.parametrize("power", [32, 47, 53, 63])
def test_times_that_cross_a_power_of_two_are_exact(rig, program, power):
    start = 2**power - 50_001
    script = "".join(
        f"first {start + n * 1001} stage a {n}\n"
        f"second {start + n * 1001 + (777 if n == 49 else 101)} stage b {n}\n"
        for n in range(100)
    )
    program("tests/script")(input=script, env={"WHYLATE_DIR": rig.capture})
    assert rig.streams()[0].records[50].time_ns == start + 50_050
    (worst,) = rig.whylate.json("explain", rig.capture)["messages"]
    assert (worst["id"], worst["total_ns"]) == ("49", 777)
    assert stored_format.recorders(rig.capture)[0].has_end
