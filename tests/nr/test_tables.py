"""The slot trace's tables: their layout, their sums, explanations, and loading them again."""

import csv
import gzip
import json
import math
import re
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pytest

FACTORY = Path(__file__).parents[2] / "models/nr/scenarios/factory.yaml"
PARTS = ["", ".samples", ".frames", ".summary"]
HEADERS = {
    "": "run,episode,step,g,t_ms,env,robot,dir,event,frame,fidx,pid,ntx,mcs,n_rbg,n_prb,bytes,tbs,"
    "lo,hi,delay_ms,value",
    ".samples": "run,episode,step,g,t_ms,env,robot,dir,tx,sinr_db,sinr_wb_db,mcs,n_rbg,"
    "queue_bytes,cell,access",
    ".frames": "frame,run,episode,env,robot,fidx,arrival_ms,bytes,lo,hi,status,end_ms,delay_ms,tbs",
    ".summary": "env,robot,dir,frames,delivered,timeouts,dropped,delay_mean_ms,delay_p50_ms,"
    "delay_p95_ms,delay_max_ms,tb_new,tb_retx,retx_per_tb,nack_ratio,harq_exhausted,"
    "grants_per_frame,tbs_per_frame,sr,sinr_tx_mean_db,mcs_mean,handovers,rlf,idle_ms,rach_ms,"
    "dormant_ms,traced_ms",
}
ISAAC_META = [
    "slot_ms",
    "step_ms",
    "slots_per_step",
    "n_harq",
    "n_cells",
    "dl",
    "pairs",
    "harq_fail",
]
FRAME, GRANT = "frame fidx bytes lo hi", "g pid ntx mcs n_rbg n_prb"
# In the order of one instant, with the columns that each event fills.
FILLED = {
    "arrival": FRAME,
    **dict.fromkeys(["sr", "sr_grant"], "g"),
    "cqi": "g value",
    "grant": GRANT,
    **dict.fromkeys(["tb_new", "tb_retx"], GRANT + " bytes tbs lo hi value"),
    **dict.fromkeys(["ack", "nack"], "g pid ntx mcs lo hi"),
    **dict.fromkeys(["rlc_retx", "harq_drop"], "g pid ntx lo hi"),
    **dict.fromkeys(["tpc", "handover"], "g value"),
    **dict.fromkeys(["rlf", "rlf_end"], "g"),
    "access": "g value",
    "rach_preamble": "value",
    "delivered": FRAME + " delay_ms",
    **dict.fromkeys(["timeout", "dropped"], FRAME),
}
EVENTFUL = {
    "steps": 8,
    "velocities_mps": "[[150, 0], [-150, 0], [0, -150], [-300, 0]]",
    "a3_ttt_ms": 150,
    "t310_ms": 50,
    "rlf_qout_db": 10,
    "rlf_qin_db": 11,
    "max_harq_tx": 2,
    "timeout_steps": 2,
    "proc_offset_ms": 1.3,
}


@pytest.fixture(scope="module")
def eventful(trace):
    return trace(FACTORY, **EVENTFUL)


def frame_of(tables, part=""):
    return pd.read_csv(f"{tables.stem}{part}.csv", float_precision="round_trip")


def assert_same_files(stem, other, parts=PARTS):
    for part in parts:
        assert Path(f"{stem}{part}.csv").read_bytes() == Path(f"{other}{part}.csv").read_bytes()


def test_layout(reference):
    for part, header in HEADERS.items():
        assert Path(f"{reference.stem}{part}.csv").read_bytes().startswith(f"{header}\r\n".encode())
    meta = json.loads(reference.stem.with_suffix(".meta.json").read_text())
    assert list(meta)[:8] == ISAAC_META
    pairs = [[0, ue] for ue in range(4)]
    assert list(meta.values())[:9] == [0.5, 20, 40, 16, 1, False, pairs, "rlc_am", False]
    assert [row.frame for row in reference.of("arrival", robot=0)][:3] == [0, 4, 8]


def test_each_event_fills_its_columns_in_its_rank(trace, eventful):
    seen = set()
    optional = HEADERS[""].split(",")[9:] + ["g"]
    for tables in (eventful, trace(FACTORY, **EVENTFUL, harq_fail="drop")):
        order = [(row.t_ms, list(FILLED).index(row.event)) for row in tables.events]
        assert order == sorted(order)
        for row in tables.events:
            cells = {name: getattr(row, name) for name in optional}
            unused = {k for k, v in cells.items() if math.isnan(v) or (v == -1 and k != "value")}
            assert set(optional) - unused == set(FILLED[row.event].split()), row
            seen.add(row.event)
    assert seen == set(FILLED)


def test_samples_agree_with_events(reference):
    blocks = {(row.g, row.robot): row for row in reference.blocks()}
    samples = reference.rows(".samples")
    assert [(row.g, row.robot) for row in samples] == [
        (g, ue) for g in range(4, 320, 5) for ue in range(4)
    ]
    for row in samples:
        if block := blocks.get((row.g, row.robot)):
            assert row.tx == (1 if block.event == "tb_new" else 2)
            assert (row.sinr_db, row.mcs, row.n_rbg) == (block.value, block.mcs, block.n_rbg)
        else:
            assert (row.tx, row.mcs, row.n_rbg) == (0, -1, 0) and math.isnan(row.sinr_wb_db)
        acked = {ack.lo: ack.hi for ack in reference.of("ack", robot=row.robot) if ack.g <= row.g}
        in_order = 0
        while in_order in acked:
            in_order = acked[in_order]
        assert row.queue_bytes == 2500 * (row.step + 1) - in_order


def expected_summary(events, samples, frames, direction):
    both = events.event.value_counts()
    count = events[events.dir == direction].event.value_counts().reindex(FILLED, fill_value=0)
    samples = samples[samples.dir == direction]
    delivered = frames[frames.status == "delivered"]
    traced_ms = samples.t_ms.max() - samples.t_ms.min() + 0.5
    states = {"idle_ms": 0, "rach_ms": 1, "dormant_ms": 3}
    return {
        "frames": len(frames),
        "delivered": count.delivered,
        "timeouts": count.timeout,
        "dropped": count.dropped,
        "delay_mean_ms": delivered.delay_ms.mean(),
        "delay_p50_ms": delivered.delay_ms.quantile(0.5),
        "delay_p95_ms": delivered.delay_ms.quantile(0.95),
        "delay_max_ms": delivered.delay_ms.max(),
        "tb_new": count.tb_new,
        "tb_retx": count.tb_retx,
        "retx_per_tb": count.tb_retx / count.tb_new,
        "nack_ratio": count.nack / (count.ack + count.nack),
        "harq_exhausted": count.rlc_retx + count.harq_drop,
        "grants_per_frame": count.grant / len(frames),
        "tbs_per_frame": pd.Series([len(json.loads(text)) for text in delivered.tbs]).mean(),
        "sr": count.sr,
        "sinr_tx_mean_db": samples[samples.tx > 0].sinr_db.mean(),
        "mcs_mean": samples[samples.tx > 0].mcs.mean(),
        "handovers": both.get("handover", 0),
        "rlf": both.get("rlf", 0),
        "traced_ms": traced_ms,
        **{name: traced_ms * (samples.access == state).mean() for name, state in states.items()},
    }


def test_summary_against_pandas(eventful):
    events, samples = frame_of(eventful), frame_of(eventful, ".samples")
    frames = {"ul": frame_of(eventful, ".frames"), "dl": frame_of(eventful, ".dl-frames")}
    rows = eventful.rows(".summary")
    assert [(row.dir, row.robot) for row in rows] == [(d, ue) for d in frames for ue in range(4)]
    for row in rows:
        own = [table[table.robot == row.robot] for table in (events, samples, frames[row.dir])]
        with np.errstate(invalid="ignore"):
            expected = expected_summary(*own, row.dir)
        assert len(expected) == 24
        assert {name: getattr(row, name) for name in expected} == pytest.approx(
            expected, nan_ok=True
        )


def test_causes_tell_the_reference_story(reference, causes, whylate):
    """After the first block, each uplink slot is a new block, a retransmission or another UE's."""
    first = reference.rows(".frames")[0]
    blocks = [reference.events[index] for index in first.tbs]
    retry_ms = 2.5 * sum(block.event == "tb_retx" for block in blocks)
    lost_ms = blocks[-1].t_ms - blocks[0].t_ms - 2.5 * (len(blocks) - 1)
    assert retry_ms > 0 and lost_ms > 0
    expected = {"access": 4.5, "retry": retry_ms, "scheduler": lost_ms}
    expected["transmit"] = first.delay_ms - sum(expected.values())
    second = reference.rows(".frames")[4]
    waited_ms = reference.events[second.tbs[0]].t_ms - 20
    for path in (reference.capture, reference.path):
        assert causes(path, 0) == expected
        assert causes(path, 4)["queued"] == waited_ms
        assert "behind message 0" in whylate("explain", path, "--id", 4).stdout

    new = [block.bytes for block in blocks if block.event == "tb_new"]
    story = " ".join(whylate("explain", reference.capture, "--id", 0).stdout.split())
    assert f"{len(new)} × new transport block: size {min(new)} to {max(new)} bytes" in story
    assert "buffer_report ×1" in story and "power_headroom" in story


@pytest.mark.sanitized
def test_every_command_reads_saved_tables(reference, whylate, tmp_path):
    delivered = len(reference.of("delivered"))
    for path in (reference.capture, reference.path, f"{reference.stem}.samples.csv"):
        summary = whylate.json("summary", path)
        assert (summary["messages"], summary["complete"]) == (32, delivered)
    meta = reference.stem.with_suffix(".meta.json")
    assert (
        whylate.json("info", meta)["records"] == whylate.json("info", reference.capture)["records"]
    )
    whylate("export", reference.path, "--format", "jsonl", "-o", tmp_path / "records.jsonl")
    assert (tmp_path / "records.jsonl").read_text().count('"delivered"') == delivered


@pytest.mark.sanitized
def test_parquet_equals_csv_and_loads_again(eventful, nr, tmp_path):
    nr("--from", eventful.path, "--tables", tmp_path / "p", "--format", "parquet")
    for part in PARTS:
        saved = pd.read_parquet(tmp_path / f"p{part}.parquet")
        pd.testing.assert_frame_equal(saved, frame_of(eventful, part))
    nr("--from", tmp_path / "p.parquet", "--tables", tmp_path / "again")
    assert_same_files(eventful.stem, tmp_path / "again")


WRITERS = {
    "pyarrow": lambda table, path: pyarrow.parquet.write_table(table, path, row_group_size=999),
    "pyarrow, second form": lambda table, path: pyarrow.parquet.write_table(
        table, path, data_page_version="2.0", use_dictionary=False, compression="none"
    ),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
}


@pytest.mark.sanitized
@pytest.mark.parametrize("writer", WRITERS)
def test_parquet_of_other_writers_loads(eventful, nr, tmp_path, writer):
    for part in ("", ".samples"):
        table = pyarrow.csv.read_csv(f"{eventful.stem}{part}.csv")
        WRITERS[writer](table, tmp_path / f"other{part}.parquet")
    shutil.copy(eventful.stem.with_suffix(".meta.json"), tmp_path / "other.meta.json")
    nr("--from", tmp_path / "other.parquet", "--tables", tmp_path / "again")
    assert_same_files(eventful.stem, tmp_path / "again")


def test_files_in_isaac_nets_layout_load(eventful, nr, causes, tmp_path):
    """Python's csv module writes them, and the meta file lacks the processing offset."""
    for part in ("", ".samples"):
        with open(tmp_path / f"isaac{part}.csv", "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(HEADERS[part].split(","))
            for row in eventful.rows(part):
                writer.writerow("" if cell != cell else cell for cell in vars(row).values())
    meta = json.loads(eventful.stem.with_suffix(".meta.json").read_text())
    (tmp_path / "isaac.meta.json").write_text(json.dumps({key: meta[key] for key in ISAAC_META}))
    nr("--from", tmp_path / "isaac.csv", "--tables", tmp_path / "again")
    assert_same_files(eventful.stem, tmp_path / "again")
    assert causes(tmp_path / "isaac.csv", eventful.of("delivered")[0].frame)["processing"] == 1.3


def test_an_events_table_alone_loads_with_warnings(reference, nr, tmp_path):
    european = reference.path.read_text().replace(",", ";").replace(".", ",")
    (tmp_path / "alone.csv.gz").write_bytes(gzip.compress(f"Run 7\n{european}".encode("utf-16")))
    warnings = nr("--from", tmp_path / "alone.csv.gz", "--tables", tmp_path / "again").stderr
    assert ".meta.json" in warnings and ".samples" in warnings
    assert_same_files(reference.stem, tmp_path / "again", ["", ".frames"])


@pytest.mark.sanitized
def test_damaged_tables(reference, nr, whylate, tmp_path):
    lines = reference.path.read_text().splitlines(keepends=True)
    path = tmp_path / "bad.csv"
    path.write_text("".join(lines[:50]) + lines[50][:20])
    assert "cut short" in whylate("summary", path).stderr
    path.write_text(lines[0] + lines[1].replace("arrival", "departure") + lines[2])
    assert 'bad.csv:2: event cannot be "departure"' in whylate("summary", path, status=2).stderr
    path.write_text(lines[0].replace("ntx", "other") + lines[1])
    assert "column ntx is missing" in whylate("summary", path, status=2).stderr

    nr("--from", reference.path, "--tables", tmp_path / "cut", "--format", "parquet")
    path = tmp_path / "cut.parquet"
    path.write_bytes(path.read_bytes()[:-20])
    assert "cut short" in whylate("summary", path, status=2).stderr


def test_a_table_without_its_blocks_is_doubted(reference, whylate, tmp_path):
    lines = reference.path.read_text().splitlines(keepends=True)
    path = tmp_path / "filtered.csv"
    for left_out in ("tb_retx", "tb_|grant|ack"):
        path.write_text("".join(line for line in lines if not re.search(left_out, line)))
        assert "cannot be trusted" in whylate("explain", path).stderr
    assert whylate("explain", reference.path).stderr == ""


@pytest.mark.sanitized
def test_each_refused_frame_is_a_dropped_message(trace, whylate, tmp_path):
    """Each UE makes 100 frames in a step, and its queue takes 16."""
    traffic = "{period_ms: 1, bytes: 50, phase: aligned}"
    tables = trace(snr_db="20,20", traffic=traffic, steps=3)
    assert tables.result["ul"]["refused"] == 2 * 252
    for part in (".csv", ".samples.csv", ".meta.json"):
        shutil.copy(f"{tables.stem}{part}", tmp_path / f"t{part}")
    bare = tmp_path / "t.csv"
    for path in (tables.capture, tables.path, bare):
        whylate("check", path, "-b", "max=50ms", "--max-dropped", 504)
        excuses = ["--max-dropped", 503, "--max-doubtful", 504]
        whylate("check", path, "-b", "max=50ms", *excuses, status=1)
    assert "504 frames refused" in whylate("info", bare).stderr
    last_step = ["--table", "journeys", "--since", "200ms", "--format", "jsonl", "-o", "-"]
    assert whylate("export", tables.capture, *last_step).stdout.count('"dropped"') == 2 * 84

    shutil.copy(f"{tables.stem}.causes.csv", tmp_path / "t.causes.csv")
    pd.read_csv(tables.path).query("robot == 1").to_csv(bare, index=False)
    assert whylate.json("summary", bare)["dropped"] == 252


def test_the_advice_on_drops_can_be_followed(trace, whylate, tmp_path):
    tables = trace(snr_db=20, traffic="{period_ms: 5, bytes: 50, phase: aligned}")
    assert "`as: discard`" in whylate("check", tables.capture, "-b", "max=1s", status=1).stdout
    (tmp_path / "rules.yaml").write_text("others: keep\nrules: [{event: refused, as: discard}]")
    for path in (tables.capture, tables.path):
        whylate("check", path, "-b", "max=1s", "--rules", tmp_path / "rules.yaml")


def test_truncation_is_saved(trace, whylate):
    tables = trace(max_events=100)
    assert tables.result["truncated"]
    assert 96 <= len(tables.events) + len(tables.rows(".samples")) <= 100
    assert json.loads(tables.stem.with_suffix(".meta.json").read_text())["truncated"]
    for command in ("info", "summary", "explain"):
        for path in (tables.path, tables.capture):
            result = whylate(command, path)
            assert "truncated at its cap" in result.stdout + result.stderr


def test_a_frame_that_timed_out_is_explained(trace, causes):
    tables = trace(snr_db=-40, message_bytes=10, steps=2, timeout_steps=2)
    assert causes(tables.capture, 0) == causes(tables.path, 0) == {"access": 4.5, "retry": 195.5}


def test_frames_stay_open_while_many_records_pass(nr, whylate, tmp_path):
    """Here a frame waits for some 300,000 records of other UEs."""
    flags = "--envs 48 --set ues=16 --message-bytes 30000 --steps 5 --trace-ues all"
    result = nr.json(*flags.split(), "--trace", tmp_path / "run")["ul"]
    summary = whylate.json("summary", tmp_path / "run")
    assert result["delivered"] > 0
    assert (summary["messages"], summary["complete"]) == (result["frames"], result["delivered"])


def test_slots_are_counted_in_slots_when_the_clock_ticks_faster(trace, whylate):
    tables = trace(snr_db=30, message_bytes=10, steps=1, fading="false", proc_offset_ms=0.3)
    for path in (tables.capture, tables.path):
        assert "5.3 ms (10.6 slots)" in whylate("explain", path, "--id", 0).stdout
        (message,) = whylate.json("explain", path, "--id", 0)["messages"]
        assert message["hops"][0]["cycles"] == 10.6


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "settings",
    [
        EVENTFUL,
        {
            **EVENTFUL,
            "ul_mini_slot_symbols": 2,
            "ul_grant_model": "bsr",
            "tbs_mode": "lena",
            "steps": 3,
        },
        {
            "positions_m": "[]",
            "velocities_mps": "[]",
            "ues": 150,
            "steps": 1,
            "control_step_ms": 20,
        },
    ],
)
def test_packed_records_give_the_same_tables_and_causes(trace, causes, settings):
    plain, packed = (trace(FACTORY, **settings, trace_records=way) for way in ("plain", "packed"))
    assert_same_files(plain.stem, packed.stem)
    frame = plain.of("delivered")[-1].frame
    assert causes(packed.capture, frame) == causes(plain.capture, frame)


def test_a_trace_that_lacks_frames_does_not_pass_a_check(trace, whylate):
    """Every frame that the queue took is delivered in 5 ms."""
    keys = {"snr_db": 30, "fading": "false", "frame_buffer": 1, "steps": 3, "message_bytes": 10}
    whole, refusing = trace(**keys), trace(**keys, traffic="{period_ms: 100, bytes: 10}")
    for kind in ("capture", "path"):
        whylate("check", getattr(whole, kind), "-b", "max=6ms")
        failed = whylate("check", getattr(refusing, kind), "-b", "max=6ms", status=1)
        assert "dropped messages" in failed.stdout
