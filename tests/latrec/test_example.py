"""The slot pipeline, really run. Nothing here depends on how fast the machine is."""

import json
from collections import Counter

import pytest
from latrec.ring_files import joined_records, read_table

SLOTS = 700  # enough for the RAN's message ids to start again


@pytest.fixture
def pipeline(program):
    command = program("examples/slot_pipeline")
    if not command.path.exists():
        pytest.skip("the example needs libzmq")
    return command


@pytest.mark.sanitized
@pytest.mark.parametrize("is_collected", [False, True])
def test_every_slot_is_joined_to_both_subscribers(whylate, pipeline, tmp_path, is_collected):
    run = tmp_path / "run"
    flags = "--slots", SLOTS, "--skip-every", 300
    if is_collected:
        result = whylate("record", "-o", run, "--", pipeline.path, *flags)
    else:
        result = pipeline("--output", run, *flags)
    said = json.loads(result.stdout)
    assert (said["slots"], said["skipped"]) == (SLOTS, 2)
    assert whylate.json("info", run)["lost"] == 0
    assert whylate.json("summary", run)["flagged"]["ambiguous"] < SLOTS / 20

    records = joined_records(whylate, run)
    delivered = Counter(
        (r["source"], r["process"]) for r in records if r["event"] == "DELIVER_BEGIN"
    )
    sent = [slot for slot in range(1, SLOTS + 1) if slot % 300]
    assert delivered == Counter((slot, dapp) for slot in sent for dapp in ("dapp1", "dapp2"))
    assert [r["source"] for r in records if r["event"] == "SKIP_ENCODE"] == [300, 600]

    # The dApps choose by the slot number in the payload, which the join never sees.
    periods = {"dapp1": 4, "dapp2": 10}
    acks = [r for r in records if r["event"] == "ACK_RECV"]
    assert len(acks) == said["controls"]
    assert all(r["source"] % periods[r["process"]] == 0 for r in acks)


def test_the_csv_arm_has_a_row_for_each_slot(pipeline, tmp_path):
    pipeline("--slots", 20, "--output", tmp_path / "run", "--csv", tmp_path / "slots.csv")
    assert [int(row["slot"]) for row in read_table(tmp_path / "slots.csv")] == list(range(1, 21))


@pytest.mark.parametrize("argument", ["--stall=send:5", "--seconds=-1", "--slots", "extra"])
def test_bad_arguments_are_refused(pipeline, argument):
    assert "usage:" in pipeline(argument, status=2).stderr


@pytest.mark.parametrize(
    ("place", "hop"),
    [
        ("encode", ("ENCODE_E3SM_BEGIN", "ENCODE_E3SM_DONE")),
        ("send", ("DEQUEUE", "ENCODE_E3AP_DONE")),
        ("dapp", ("DECODE_E3SM_DONE", "PROCESS_DONE")),
    ],
)
def test_a_planted_stall_is_blamed(whylate, pipeline, tmp_path, place, hop):
    """Too few slots for a row to be reused, and a stall far longer than the machine's own."""
    pipeline("--slots", 100, "--stall", f"{place}:51:700", "--output", tmp_path)
    (journey,) = whylate.json("explain", tmp_path, "--id", 51)["messages"]
    assert (journey["verdict"]["from"], journey["verdict"]["to"]) == hop
