"""The links of the join, against libe3's own capture and against a simulated system."""

from collections import defaultdict

import pytest
from latrec.ring_files import Stamp, joined_records, read_table, write_ring
from latrec.system import System

pytestmark = pytest.mark.sanitized

MS = 1_000_000


def groups(pairs):
    members = defaultdict(set)
    for member, group in pairs:
        members[group].add(member)
    return sorted(map(sorted, members.values()))


def test_every_join_of_the_full_path_is_the_true_one(whylate, data):
    folder = data / "latrec" / "b_full_path"
    process_of = {
        int(row["ring"].rsplit(".", 1)[1]): row["process"]
        for row in read_table(folder / "processes.csv")
    }
    streams = whylate.json("info", folder / "rings")["streams"]
    assert groups((s["tid"], s["process"]) for s in streams) == groups(process_of.items())

    records = joined_records(whylate, folder / "rings")
    directions = {"SEND_DONE": "out", "DECODE_E3AP_DONE": "in"}
    found = {
        (process_of[r["tid"]], directions[r["event"]], r["seq"], r["aux"], r["source"])
        for r in records
        if r["event"] in directions
    }
    truth = read_table(folder / "truth.csv")
    assert found == {
        (t["process"], t["direction"], int(t["seq"]), int(t["message_id"]), int(t["source_seq"]))
        for t in truth
    }
    slot_of_control = {
        int(t["message_id"]): int(t["source_seq"]) for t in truth if t["pdu_type"] == "6"
    }
    for stage in ("APPLY_CONTROL_DONE", "LIVE_ON_AIR", "ACK_SENT", "ACK_RECV"):
        assert {r["seq"]: r["source"] for r in records if r["event"] == stage} == slot_of_control
    assert all(r["source"] and not r["doubtful"] for r in records)


def wrong_joins(system, records):
    return [r for r in records if r["source"] != system.sources[r["tid"], r["time_ns"]]]


@pytest.mark.parametrize(
    "stalls",
    [
        {("ENCODE_E3AP_DONE", 100): 40 * MS},
        {("PROCESS_DONE", 50): 300 * MS},  # the dApp falls more than a cycle of ids behind
        {("SEND_DONE", 50): 3000 * MS},  # long after its PDU has been received
    ],
)
def test_ids_that_cycle_join_their_own_generation(whylate, tmp_path, stalls):
    system = System(seed=1, slots=900, stalls=stalls)
    system.write(tmp_path / "ran", tmp_path / "dapps")
    records = joined_records(whylate, tmp_path / "ran", tmp_path / "dapps")
    assert len(records) == len(system.sources)
    assert not wrong_joins(system, records)
    assert not any(record["doubtful"] for record in records)


@pytest.mark.parametrize("seed", range(3))
def test_dapps_in_lockstep_are_joined_rightly_or_flagged(whylate, tmp_path, seed):
    """Both send controls with equal seqs and equal message ids, at almost the same time."""
    system = System(seed, slots=150, control_every=(1, 1))
    system.write(tmp_path)
    streams = whylate.json("info", tmp_path)["streams"]
    assert groups((s["tid"], s["process"]) for s in streams) == groups(
        (thread.tid, thread.process.name) for thread in system.threads
    )
    assert all(r["doubtful"] for r in wrong_joins(system, joined_records(whylate, tmp_path)))


def test_wrapped_rings_join_what_is_left_and_invent_nothing(whylate, tmp_path):
    system = System(seed=2, slots=1200, control_every=(3, 7))
    system.write(tmp_path, entries=2048)
    records = joined_records(whylate, tmp_path)
    assert all(r["source"] is None or r["doubtful"] for r in wrong_joins(system, records))
    recent = [r for r in records if system.sources[r["tid"], r["time_ns"]] > 1100]
    assert recent and not wrong_joins(system, recent)


def ring(tmp_path, name, start, *steps):
    """A ring whose stamps, (stage, seq, aux, aux2), follow each other by 10 ns."""
    write_ring(tmp_path, name, [Stamp(start + 10 * i, *step) for i, step in enumerate(steps)])


def sent(seq, message_id, kind):
    return ("DEQUEUE", seq, 0, kind), ("ENCODE_E3AP_DONE", seq), ("SEND_DONE", seq, message_id)


def received(seq, message_id, kind):
    return ("RECV", seq), ("DECODE_E3AP_DONE", seq, message_id, kind)


def emitted(seq, origin, kind):
    return ("EMIT_ENTER", seq, origin), ("ENQUEUE", seq, 0, kind)


def test_a_stale_origin_is_flagged_and_not_joined(whylate, tmp_path):
    steps = ("RECORD_BEGIN", 7), *emitted(1, 7, 5), ("WAIT_ENTER", 7), *emitted(2, 7, 5)
    ring(tmp_path, "gnb.1", 1000, *steps)
    emits = [r for r in joined_records(whylate, tmp_path) if r["event"] == "EMIT_ENTER"]
    assert [(r["source"], r["doubtful"]) for r in emits] == [(7, False), (None, True)]
    assert "latrec_ctx_set" in whylate("info", tmp_path).stderr


def test_a_later_slots_back_dated_stamp_does_not_take_the_origin(whylate, tmp_path):
    ring(tmp_path, "libe3.inbound.2", 1003, *received(1, 7, 6), ("APPLY_CONTROL_DONE", 7, 1))
    stamps = [(1000, "RECORD_BEGIN", 7), (1050, "EMIT_ENTER", 2, 7), (1040, "RECORD_BEGIN", 8)]
    write_ring(tmp_path, "gnb.1", [Stamp(*stamp) for stamp in stamps])
    emit = joined_records(whylate, tmp_path)[-1]
    assert (emit["event"], emit["source"], emit["doubtful"]) == ("EMIT_ENTER", 7, False)


def test_workers_and_the_controllers_second_thread_carry_the_journey_on(whylate, tmp_path):
    ring(tmp_path, "gnb.1", 1000, ("RECORD_BEGIN", 7), *emitted(1, 7, 5))
    ring(tmp_path, "libe3.outbound.2", 2000, *sent(1, 500, 5))
    steps = *received(1, 500, 5), ("DELIVER_BEGIN", 1), ("DELIVER_DONE", 1)
    ring(tmp_path, "libe3.inbound.3", 3000, *steps)
    ring(tmp_path, "dapp.worker.4", 4000, ("PROCESS_DONE", 1), *emitted(2, 1, 6))
    ring(tmp_path, "libe3.outbound.5", 5000, *sent(2, 9, 6))
    ring(tmp_path, "libe3.inbound.6", 6000, *received(2, 9, 6), ("DECODE_E3SM_BEGIN", 9, 0, 6))
    steps = ("DEQUEUE", 9), ("APPLY_CONTROL_DONE", 9, 1), *emitted(3, 9, 10), ("ACK_SENT", 9)
    ring(tmp_path, "e3controller.prb_block.7", 7000, *steps)
    ring(tmp_path, "e3controller.prb_block_gnb.8", 8000, ("LIVE_ON_AIR", 9, 0, 1))
    assert {(r["source"], r["doubtful"]) for r in joined_records(whylate, tmp_path)} == {(7, False)}


def test_a_dapp_with_its_own_e3_code_is_joined_by_slot_key_and_flagged(whylate, tmp_path):
    key = 3 << 16 | 4
    ring(tmp_path, "gnb.1", 1000, ("RECORD_BEGIN", 7, key))
    ring(
        tmp_path, "dapp.2", 200_000, ("PROCESS_DONE", key), ("EMIT_ENTER", 9, key), ("SEND_DONE", 9)
    )
    ring(tmp_path, "libe3.inbound.3", 400_000, *received(1, 9, 6))
    records = joined_records(whylate, tmp_path)
    assert {(r["source"], r["doubtful"]) for r in records[1:]} == {(7, True)}


def test_reasons_have_names_and_housekeeping_is_no_journey(whylate, tmp_path):
    setup = ("SETUP_BEGIN", 1), ("ENQUEUE", 1, 0, 0), *sent(1, 1, 0), *received(2, 1, 1)
    skipped = ("RECORD_BEGIN", 7), ("SKIPPED", 7, 0, 3)
    dropped = ("RECORD_BEGIN", 8), *emitted(3, 8, 5), ("DROP", 3, 0, 1)
    ring(tmp_path, "gnb.1", 1000, *setup, ("CONTEXT", 0), (0x99, 1), *skipped, *dropped)
    records = joined_records(whylate, tmp_path)
    assert {record["kind"] for record in records[:9]} == {"note"}
    drops = [(r["event"], r["source"]) for r in records if r["kind"] == "drop"]
    assert drops == [("SKIP_COALESCED", 7), ("DROP_QUEUE_PUSH", 8)]
    assert "outside the operation-named catalog" in whylate("info", tmp_path).stderr
