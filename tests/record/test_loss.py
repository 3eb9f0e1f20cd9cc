"""written = read + lost for each stream, and what loss does to journeys."""

import json
import random
import re
import shutil

import pytest

pytestmark = pytest.mark.sanitized

SMALL_RING = {"WHYLATE_RING_SIZE": "32K", "WHYLATE_CLOCK": "monotonic"}
RECORDS_IN_A_LAP = 4 * 250  # without a counter, nothing but markers shares the blocks


@pytest.mark.parametrize("beyond", [-1, 0, 1])
@pytest.mark.parametrize("laps", [1, 2, 1000])
def test_a_ring_that_wraps_keeps_its_latest_records(rig, laps, beyond):
    written = laps * RECORDS_IN_A_LAP + beyond
    rig.fly("plain", written, env=SMALL_RING)
    (stream,) = rig.streams()
    assert [r.id for r in stream.records] == list(range(stream.lost, written))
    assert len(stream.records) == {-1: 999, 0: 1000, 1: 751}[beyond]
    assert (stream.role, stream.records[0].event) == ("plain.worker", "tick")


@pytest.mark.parametrize("policy", ["drop", "wait"])
def test_a_ring_that_drops_keeps_its_first_records(rig, policy):
    rig.fly("roles", 5000, env=SMALL_RING | {"WHYLATE_WHEN_FULL": policy})
    streams = rig.streams()
    assert [len(s.records) + s.lost for s in streams] == [5000] * 3
    assert [r.id for r in streams[0].records] == list(range(RECORDS_IN_A_LAP))


@pytest.mark.parametrize("policy", ["overwrite", "drop", "wait"])
def test_a_collector_counts_what_it_misses(rig, policy):
    result = rig.record("plain", 30_000, flags=["--ring-size", "32K", "--when-full", policy])
    (stream,) = rig.streams()
    assert len(stream.records) + stream.lost == 30_000
    assert all(record.id == record.ordinal for record in stream.records)
    assert f"{len(stream.records):,} records from 1 stream, {stream.lost:,} lost" in result.stderr
    assert ("would have sufficed" in result.stderr) == (stream.lost > 0)
    assert policy != "wait" or stream.lost == 0


def test_a_killed_writer_is_found_by_the_next_command(rig):
    rig.fly("killed", 12_345, env=SMALL_RING, status=-9)
    assert rig.left_in_shared_memory()
    (stream,) = rig.streams()
    assert [r.id for r in stream.records] == list(range(stream.lost, 12_345))
    assert not rig.left_in_shared_memory() and not rig.info()["warnings"]


@pytest.mark.parametrize("policy", ["overwrite", "drop"])
@pytest.mark.parametrize("scenario, count", [("plain", 100_000), ("roles", 40_000), ("bulky", 500)])
def test_the_size_that_would_have_sufficed_suffices(rig, policy, scenario, count):
    def run_with(size):
        shutil.rmtree(rig.capture, ignore_errors=True)
        rig.fly(scenario, count, env={"WHYLATE_RING_SIZE": size, "WHYLATE_WHEN_FULL": policy})
        return rig.info()

    size = max(stream["sufficient_ring_bytes"] for stream in run_with("32K")["streams"])
    advice = re.findall(r"WHYLATE_RING_SIZE=(\d+)M", rig.whylate("info", rig.capture).stdout)
    assert max(map(int, advice)) == -(-size >> 20)
    assert run_with(size)["lost"] == 0
    assert run_with(size * 3 // 4)["lost"] > 0, "the advice is wasteful"


def record_script(rig, program, lines):
    program("tests/script")(input="".join(lines), env={"WHYLATE_DIR": rig.capture})


def three_stages(count, replaced=()):
    """Message n takes 3000 + n ns. A (stage, id) in `replaced` is stamped, but lost."""
    for n in range(count):
        for stage, offset_ns in ("a", 0), ("b", 1000), ("c", 3000 + n):
            what = "lose - 0" if (stage, n) in replaced else f"stage {stage} {n}"
            yield f"thread-{stage} {10**9 + n * 100_000 + offset_ns} {what}\n"


def journeys(rig):
    command = ["export", rig.capture, "--format", "jsonl", "--table", "journeys", "-o", "-"]
    return [json.loads(line) for line in rig.whylate(*command).stdout.splitlines()]


def test_a_missing_last_stamp_is_incomplete_and_never_the_slowest(rig, program):
    lines = [line for line in three_stages(50) if not line.endswith("stage c 7\n")]
    record_script(rig, program, lines)
    unfinished = [(j["id"], j["last_stage"]) for j in journeys(rig) if j["status"] == "incomplete"]
    assert unfinished == [(7, "b")]
    assert rig.whylate.json("explain", rig.capture)["messages"][0]["id"] == "49"


def test_journeys_that_loss_touches_are_flagged_and_the_others_exact(rig, program):
    lost = set(random.Random(1).sample([(s, n) for s in "abc" for n in range(1000)], 30))
    record_script(rig, program, three_stages(1000, lost))
    assert rig.info()["lost"] == 30
    found = journeys(rig)
    unflagged = [journey for journey in found if not journey["flags"]]
    assert sorted(journey["id"] for journey in found) == list(range(1000))
    assert not {journey["id"] for journey in unflagged} & {n for _, n in lost}
    assert all((j["total_ns"], j["records"]) == (3000 + j["id"], 3) for j in unflagged)
    assert len(unflagged) >= 1000 - 3 * 30, "only a lost record's neighbours are in doubt"


def test_all_before_a_wrapped_rings_first_back_dated_record_is_in_doubt(rig, program, monkeypatch):
    monkeypatch.setenv("WHYLATE_RING_SIZE_THREAD_B", "32K")
    record_script(rig, program, three_stages(3000))
    lost = rig.info()["lost"]
    unflagged = sorted(journey["id"] for journey in journeys(rig) if not journey["flags"])
    assert lost > 0 and unflagged == list(range(lost + 1, 3000))
