"""Causes against a count of slots, and from saved tables against those of the capture."""

import json
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
import pytest

FACTORY = Path(__file__).parents[2] / "models/nr/scenarios/factory.yaml"
RETRY_SLOTS = 7
# One frame for each UE, in a cell that is too small for all at once.
CROWD = {
    "snr_db": "14,16,18,20,22,24",
    "message_bytes": 20000,
    "control_step_ms": 600,
    "steps": 1,
    "bler_target": 0.3,
    "max_harq_tx": 16,
    "ul_harq_rtt_slots": RETRY_SLOTS,
}


OF_THE_INPUT = {"process", "pid", "host", "ordinal", "cycle"}


def exported(whylate, path, table):
    text = whylate("export", path, "--table", table, "--format", "jsonl", "-o", "-").stdout
    return [json.loads(line) for line in text.splitlines()]


def causes_of(whylate, path):
    """The milliseconds of each cause, by frame."""
    told = {}
    for journey in exported(whylate, path, "journeys"):
        (message,) = whylate.json("explain", path, "--id", journey["id"])["messages"]
        causes = told[int(journey["id"])] = Counter()
        for cause in (cause for hop in message["hops"] for cause in hop["causes"]):
            causes += {cause["cause"]: cause["ns"] / 1e6}
    return told


def delivered_causes(whylate, path):
    """As causes_of, in one run, for complete frames only."""
    told = defaultdict(Counter)
    for message in whylate.json("explain", path, "--worst", 1000)["messages"]:
        for cause in (cause for hop in message["hops"] for cause in hop["causes"]):
            told[int(message["id"])] += {cause["cause"]: cause["ns"] / 1e6}
    assert len(told) > 5
    return told


def stories_of(whylate, path):
    """Each frame's stages and causes, with their fields, and the hops that are made of them."""
    stories = defaultdict(list)
    for record in exported(whylate, path, "records"):
        if record["kind"] in ("stage", "cause", "drop", "link"):
            stories[record["id"]].append({k: v for k, v in record.items() if k not in OF_THE_INPUT})
    worst = whylate.json("explain", path, "--worst", 3)["messages"]
    return stories, exported(whylate, path, "hops"), [message["hops"] for message in worst]


def count_slots(tables, end, period):
    """Walks the uplink slots of a UE's only frame. It knows nothing of how causes are told: each
    slot in which the UE had something to send went to a new block, a retry or other UEs."""
    own = {block.g: block for block in tables.blocks(robot=end.robot)}
    used = {block.g for block in tables.blocks()}
    failed = {nack.g for nack in tables.of("nack", robot=end.robot)}
    granted = tables.of("sr_grant", robot=end.robot)[0].g
    unsent, due, slots = end.bytes, {}, Counter()
    for g in range(granted, max(own) + 1, period):
        if block := own.get(g):
            slots[block.event] += 1
            unsent -= block.bytes if block.event == "tb_new" else 0
            due.pop(block.pid, None)
            due |= {block.pid: g + RETRY_SLOTS} if g in failed else {}
        elif unsent or min(due.values()) <= g:
            assert g in used
            slots["lost"] += 1
            slots["lost later"] += g > min(own)
            slots["lost retry"] += not unsent
        else:
            slots["idle"] += 1
    return granted, slots


@pytest.mark.parametrize(
    ("settings", "period", "shown"),
    [
        ({}, 5, "lost later"),
        ({"scheduler": "rr", "duplex": "fdd"}, 1, "lost later"),
        ({"scheduler": "maxci", "retx_priority": "false"}, 5, "lost later"),
        ({"ul_retx_sched": "tdma", "trace_records": "packed"}, 5, "lost retry"),
    ],
)
def test_each_slot_counts_for_what_happened_in_it(trace, whylate, settings, period, shown):
    tables = trace(**CROWD, **settings)
    told = causes_of(whylate, tables.capture)
    seen = Counter()
    assert len(tables.of("delivered")) == 6
    for end in tables.of("delivered"):
        granted, slots = count_slots(tables, end, period)
        seen += slots
        expected = {
            "access": granted,
            "scheduler": slots["lost"] * period,
            "transmit": (slots["tb_new"] - 1) * period + 1,
            "retry": (slots["tb_retx"] + slots["idle"]) * period,
        }
        assert told[end.frame] == +Counter({cause: n / 2 for cause, n in expected.items()})
    assert seen[shown] > 0


def test_a_slot_is_not_lost_if_one_of_its_mini_slots_was_won(trace, whylate):
    tables = trace(**CROWD, ul_mini_slot_symbols=4, scheduler="rr", olla="false")
    told = causes_of(whylate, tables.capture)
    for end in tables.of("delivered"):
        own = {block.g for block in tables.blocks(robot=end.robot)}
        last_new = tables.of("tb_new", robot=end.robot)[-1].g
        lost, later = (set(range(9, g, 5)) - own for g in (last_new, max(own)))
        assert 0 < 2.5 * len(lost) <= told[end.frame]["scheduler"] <= 2.5 * len(later)


def test_a_frame_does_not_queue_behind_one_that_was_purged(trace, whylate):
    load = {"message_bytes": 9000, "control_step_ms": 20, "steps": 6, "timeout_steps": 2}
    tables = trace(**CROWD | load | {"bler_target": 0.01})
    told, frames, lost_ms = causes_of(whylate, tables.capture), tables.rows(".frames"), 0
    for purged, frame in zip(frames, frames[6:], strict=False):
        if purged.status == "timeout" and frame.status != "queued" and frame.tbs:
            first_ms = tables.events[frame.tbs[0]].t_ms
            next_slot_ms = purged.end_ms + 2
            assert told[frame.frame]["queued"] <= next_slot_ms - frame.arrival_ms
            assert told[frame.frame]["scheduler"] >= first_ms - next_slot_ms
            lost_ms += max(0, first_ms - next_slot_ms)
    assert lost_ms > 0


BUSY = "--snr-db 8,12,15,18,25 --message-bytes 2500 --set control_step_ms=10 --steps 12"
CLASSES = "[{period_ms:_9,bytes:_900,priority:_1},{period_ms:_7,bytes:_300}]"
RUNS = {
    "reports": f"{BUSY} --preset lena_match_v2 --set ul_mini_slot_symbols=4",
    "classes": f"{BUSY} --set scheduler=qos --set traffic={CLASSES} --set timeout_steps=3",
    "shared edge": f"{BUSY} --set edge.discipline=ps --set edge.return_path=delay",
    "edge and downlink": f"{BUSY} --set dl=true --set edge.return_path=nr_dl "
    "--set edge.service_ms=4 --set edge.deadline_ms=40 --trace-ues 0:0,0:3",
    "factory": f"{FACTORY} --steps 4 --set proc_offset_ms=1.3",
}


@pytest.mark.sanitized
@pytest.mark.parametrize("name", RUNS)
def test_saved_tables_tell_what_the_capture_tells(trace, nr, whylate, tmp_path, name):
    tables = trace(*(word.replace(":_", ": ") for word in RUNS[name].split()))
    expected = stories_of(whylate, tables.capture)
    assert len(expected[0]) > 20
    nr("--from", tables.path, "--tables", tmp_path / "p", "--format", "parquet")
    for path in (tables.path, tmp_path / "p.parquet"):
        assert stories_of(whylate, path) == expected


def as_foreign(tables, folder, **more):
    """The files that isaac-net would have saved."""
    for part in ("", ".samples"):
        shutil.copy(f"{tables.stem}{part}.csv", folder / f"t{part}.csv")
    meta = json.loads(tables.stem.with_suffix(".meta.json").read_text())
    (folder / "t.meta.json").write_text(json.dumps(dict(list(meta.items())[:8]) | more))
    return folder / "t.csv"


@pytest.mark.parametrize(
    "settings", [{}, {"ul_grant_model": "bsr"}, {"n_harq": 2}, {"dl": "true", "n_harq": 2}]
)
def test_foreign_tables_claim_no_more_than_is_true(trace, nr, whylate, tmp_path, settings):
    tables = trace(**CROWD, **settings)
    path = as_foreign(tables, tmp_path)
    true, claimed = causes_of(whylate, tables.capture), causes_of(whylate, path)
    for frame, causes in claimed.items():
        assert all(causes[one] <= true[frame][one] for one in ("access", "scheduler"))
        hidden = true[frame]["scheduler"] + true[frame]["buffer_report"]
        assert causes["unknown"] + causes["scheduler"] >= hidden
    assert sum(causes["unknown"] for causes in claimed.values()) > 0
    nr("--from", path, "--tables", tmp_path / "again")
    assert not (tmp_path / "again.causes.csv").exists()
    for doubted in (path, tmp_path / "again.csv"):
        assert "`unknown`" in whylate("explain", doubted).stderr


LATE_RETRIES = {"ul_retx_sched": "tdma", "ul_harq_rtt_slots": 12}
SMALL_FRAMES = {"message_bytes": 1500, "control_step_ms": 50, "steps": 4}


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("settings", "told"),
    [
        (LATE_RETRIES, {}),
        (LATE_RETRIES | SMALL_FRAMES, {"ul_harq_rtt_slots": 12}),
        (SMALL_FRAMES | {"retx_priority": "false", "ul_harq_rtt_slots": 3}, {}),
        (
            {
                "proactive_grant": "every_ul_slot",
                "snr_db": ",".join(["20"] * 16),
                "ul_harq_rtt_slots": 3,
            }
            | SMALL_FRAMES,
            {},
        ),
    ],
)
def test_foreign_tables_show_what_kept_a_block(trace, whylate, tmp_path, settings, told):
    tables = trace(**CROWD | settings)
    path = as_foreign(tables, tmp_path, ul_grant_model="lumped", **told)
    assert delivered_causes(whylate, path) == delivered_causes(whylate, tables.capture)
    assert whylate("explain", path).stderr == ""


def test_foreign_tables_name_both_readings_of_a_late_retransmission(trace, whylate, tmp_path):
    """No UE sends a new block while it waits, so nothing shows that the round trip is that long."""
    tables = trace(snr_db=10, message_bytes=30, bler_target=0.5, steps=30, ul_harq_rtt_slots=20)
    path = as_foreign(tables, tmp_path, ul_grant_model="lumped")
    frame = next(row.frame for row in tables.rows(".frames") if len(row.tbs) == 2)
    usual = {"access": 4.5, "transmit": 0.5}
    assert delivered_causes(whylate, path)[frame] == usual | {"retry": 2.5, "unknown": 7.5}
    shown = whylate("explain", path, "--id", frame)
    assert "not yet due, or other UEs" in " ".join(shown.stdout.split())
    assert "ul_harq_rtt_slots" in shown.stderr
    path = as_foreign(tables, tmp_path, ul_grant_model="lumped", ul_harq_rtt_slots=20)
    assert delivered_causes(whylate, path)[frame] == usual | {"retry": 10}


def test_foreign_mini_slots_have_their_retransmissions_first(trace, whylate, tmp_path):
    tables = trace(snr_db=20, message_bytes=9000, bler_target=0.3, ul_mini_slot_symbols=4)
    assert {row.g for row in tables.of("tb_retx")} & {row.g for row in tables.of("tb_new")}
    path = as_foreign(tables, tmp_path, ul_grant_model="lumped", proc_offset_ms=0)
    assert delivered_causes(whylate, path) == delivered_causes(whylate, tables.capture)


def test_foreign_tables_show_a_short_handover(trace, nr, tmp_path):
    moving = {
        "n_cells": 3,
        "velocities_mps": "[[300, 100]]",
        "a3_ttt_ms": 10,
        "control_step_ms": 20,
    }
    tables = trace(**moving, message_bytes=9000, ho_interruption_ms=10)
    assert tables.of("handover")
    nr("--from", as_foreign(tables, tmp_path), "--tables", tmp_path / "again")
    meta = json.loads((tmp_path / "again.meta.json").read_text())
    assert meta["ho_interruption_ms"] == pytest.approx(10, abs=2.5)


def test_a_superseded_loop_is_timed_and_no_drop(trace, whylate):
    """Each step has five results, of which one becomes the command."""
    keys = {"snr_db": 30, "traffic": "{period_ms: 20, bytes: 50, phase: aligned}", "steps": 4}
    tables = trace(**keys, edge="{service_ms: 1}")
    for path in (tables.capture, tables.path):
        summary = whylate.json("summary", path)
        assert (summary["complete"], summary["dropped"]) == (20, 0)
        whylate("check", path, "-b", "max=15ms")
        whylate("check", path, "-b", "max=5ms", status=1)
    slow = trace(**keys, edge="{return_path: delay, ret_fixed_ms: 150, ret_inflight: 1}")
    assert "command.replaced" in whylate("summary", slow.capture).stdout


def test_a_refused_command_is_one_drop(trace, whylate):
    keys = {"snr_db": 30, "dl": "true", "frame_buffer": 1, "dl_snr_offset_db": -60, "steps": 5}
    traffic = "{period_ms: 100, bytes: 50, phase: aligned}"
    tables = trace(**keys, traffic=traffic, edge="{return_path: nr_dl}")
    assert whylate.json("summary", tables.capture)["dropped"] == tables.result["dl"]["refused"] == 3


def test_foreign_tables_without_buffer_reports_show_lost_slots(trace, whylate, tmp_path):
    tables = trace(**CROWD)
    path = as_foreign(tables, tmp_path, ul_grant_model="lumped")
    assert causes_of(whylate, path) == causes_of(whylate, tables.capture)
    assert whylate("explain", path).stderr == ""


@pytest.mark.sanitized
def test_causes_are_used_only_with_their_own_events(trace, reference, whylate, tmp_path):
    for part in (".samples.csv", ".causes.csv", ".meta.json"):
        shutil.copy(f"{reference.stem}{part}", tmp_path / f"t{part}")
    path = tmp_path / "t.csv"
    pd.read_csv(reference.path).query("robot == 2").to_csv(path, index=False)
    whole, part = causes_of(whylate, reference.capture), causes_of(whylate, path)
    assert len(part) == 8 and whylate("explain", path).stderr == ""
    assert part == {frame: whole[frame] for frame in range(2, 32, 4)}

    causes = tmp_path / "t.causes.csv"
    pd.read_csv(causes).assign(capped_by=None).to_csv(causes, index=False)
    assert "capped_by unknown" in " ".join(whylate("explain", path, "--id", 2).stdout.split())

    shutil.copy(trace(control_step_ms=20, steps=8).path, path)
    assert "does not match" in whylate("explain", path).stderr
    shutil.copy(reference.path, path)
    lines = (tmp_path / "t.causes.csv").read_text().splitlines(keepends=True)
    (tmp_path / "t.causes.csv").write_text("".join(x for x in lines if "wait.sched" not in x))
    assert "does not match" in whylate("explain", path).stderr
    (tmp_path / "t.causes.csv").unlink()
    assert "no .causes table" in whylate("explain", path).stderr


@pytest.mark.parametrize(
    "reword",
    [{"t_ms": "time (ms)"}, {"fidx": "place", "robot": "UE"}, lambda name: f"the {name[::-1]}x"],
)
def test_reworded_headers_are_refused(reference, whylate, tmp_path, reword):
    table = pd.read_csv(reference.path).rename(columns=reword)
    table.to_csv(tmp_path / "t.csv", sep=";", quoting=1)
    table.to_parquet(tmp_path / "t.parquet")
    assert "is missing" in whylate("explain", tmp_path / "t.csv", status=2).stderr
    if callable(reword):
        shutil.copy(reference.stem.with_suffix(".meta.json"), tmp_path / "t.meta.json")
    assert "is missing" in whylate("explain", tmp_path / "t.parquet", status=2).stderr
