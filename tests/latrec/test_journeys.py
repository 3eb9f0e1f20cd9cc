"""What `explain` and `summary` make of latrec's rings."""

import pytest
from latrec.ring_files import read_table
from latrec.system import System

pytestmark = pytest.mark.sanitized

MS = 1_000_000


def journey(whylate, path, slot, *flags):
    (found,) = whylate.json("explain", path, "--id", slot, *flags)["messages"]
    assert found["id"] == str(slot)
    return found


def statuses(whylate, path, *flags):
    summary = whylate.json("summary", path, *flags)
    return [summary[key] for key in ("messages", "complete", "dropped", "incomplete")]


def test_the_planted_sleep_is_blamed(whylate, data):
    rings = data / "latrec" / "b_full_path" / "rings"
    verdict = journey(whylate, rings, 21)["verdict"]
    assert (verdict["from"], verdict["to"]) == ("DEQUEUE", "ENCODE_E3AP_DONE")
    assert 4.9 * MS < verdict["excess_ns"] < 5.3 * MS
    assert statuses(whylate, rings) == [36, 35, 1, 0]
    assert journey(whylate, rings, 13)["drop_reason"] == "SKIP_ENCODE"


def test_a_control_is_followed_until_it_is_on_air(whylate, data):
    folder = data / "latrec" / "b_full_path"
    times = {
        (row["stage_name"], row["seq"]): int(row["t_ns"])
        for row in read_table(folder / "expected" / "records.csv")
    }
    found = journey(whylate, folder / "rings", 8)
    assert found["total_ns"] == times["LIVE_ON_AIR", "2"] - times["RECORD_BEGIN", "8"]
    assert [hop["from"] for hop in found["hops"]].count("RECV") == 2
    assert found["hops"][-1]["from"] == "APPLY_CONTROL_DONE"


def test_the_four_sub_hops_are_the_causes_of_the_first_two(whylate, data):
    folder = data / "latrec" / "a_source"
    rows = [row for row in read_table(folder / "expected" / "records.csv") if row["seq"] == "50"]
    begin, process, encode = (int(row["t_ns"]) for row in rows[:3])
    entry, poll = int(rows[0]["aux2"]), int(rows[1]["aux"])
    hops = journey(whylate, folder / "rings", 50)["hops"]
    assert [{cause["cause"]: cause["ns"] for cause in hop["causes"]} for hop in hops[:2]] == [
        {"jbpf_dispatch": entry - begin, "convert_and_write": process - entry},
        {"ring_transit": poll - process, "queue_wait": encode - poll},
    ]


def test_clamped_and_skipped_slots(whylate, data):
    rings = data / "latrec" / "a_source" / "rings"
    assert statuses(whylate, rings) == [200, 198, 2, 0]
    assert journey(whylate, rings, 120)["flags"] == ["clamped"]
    assert journey(whylate, rings, 121)["flags"] == []


def test_slots_that_survive_a_wrap_or_a_kill_are_complete(whylate, data):
    assert statuses(whylate, data / "latrec" / "c_wrapped" / "rings")[1] == 73
    killed = data / "latrec" / "d_sigkill" / "rings"
    assert statuses(whylate, killed)[1] == 72
    assert journey(whylate, killed, 120)["status"] == "incomplete"


@pytest.mark.parametrize(
    ("earlier", "stage"), [("DEQUEUE", "ENCODE_E3AP_DONE"), ("DELIVER_BEGIN", "PROCESS_DONE")]
)
def test_a_stall_longer_than_a_cycle_of_ids(whylate, tmp_path, earlier, stage):
    System(seed=3, slots=800, stalls={(stage, 101): 300 * MS}).write(tmp_path)
    assert statuses(whylate, tmp_path) == [800, 800, 0, 0]
    verdict = journey(whylate, tmp_path, 101)["verdict"]
    assert (verdict["from"], verdict["to"]) == (earlier, stage)
    victim = journey(whylate, tmp_path, 150)["verdict"]
    assert (victim["cause"], victim["behind"]) == ("queued", "101")
