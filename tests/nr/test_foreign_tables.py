"""Tables in isaac-net's layout with mini-slots and with reordered frames, written here by hand."""

import json

import pandas as pd
import pytest

HEADER = (
    "run,episode,step,g,t_ms,env,robot,dir,event,frame,fidx,pid,ntx,mcs,n_rbg,n_prb,bytes,tbs,"
    "lo,hi,delay_ms,value"
)
COLUMNS = HEADER.split(",")
SYMBOL_MS = 0.5 / 14


def frame_row(event, t_ms, frame, lo, hi):
    return {"event": event, "t_ms": t_ms, "frame": frame, "bytes": hi - lo, "lo": lo, "hi": hi}


def block_rows(slot, lo, hi, event="tb_new", result="ack"):
    row = {"g": slot, "t_ms": slot / 2, "pid": 0, "lo": lo, "hi": hi, "bytes": hi - lo}
    return [{"event": event, **row}, {"event": result, **row}]


@pytest.fixture
def save(tmp_path):
    def write(rows):
        order = ["arrival", "tb_new", "tb_retx", "ack", "nack", "delivered"]
        usual = {**dict.fromkeys(COLUMNS[:4] + COLUMNS[5:7], 0), "dir": "ul", "g": -1}
        rows = sorted(rows, key=lambda row: (row["t_ms"], order.index(row["event"])))
        pd.DataFrame([usual | row for row in rows], columns=COLUMNS).to_csv(tmp_path / "t.csv")
        (tmp_path / "t.meta.json").write_text(json.dumps({"slot_ms": 0.5, "slots_per_step": 200}))
        return tmp_path / "t.csv"

    return write


def frames_of(nr, path):
    nr("--from", path, "--tables", path.parent / "again")
    return pd.read_csv(path.parent / "again.frames.csv").set_index("frame")


def two_mini_slots(offset_ms):
    """Frame 0 ends with a slot's first occasion, 10 symbols early, and frame 1 with its last."""
    return [
        frame_row("arrival", 0, 0, 0, 20),
        frame_row("arrival", 0, 1, 20, 50),
        *block_rows(9, 0, 20),
        *block_rows(9, 20, 50),
        frame_row("delivered", 5 - 10 * SYMBOL_MS + offset_ms, 0, 0, 20),
        frame_row("delivered", 5 + offset_ms, 1, 20, 50),
    ]


def test_a_frame_that_ends_within_a_slot_did_not_queue(save, causes, whylate):
    path = save(two_mini_slots(0))
    assert causes(path, 0) == pytest.approx({"access": 4.5, "transmit": 4 * SYMBOL_MS}, abs=1e-6)
    assert "(9.29 slots)" in whylate("explain", path, "--id", 0).stdout
    assert "offset" not in whylate("explain", path).stderr


def test_an_offset_is_inferred_through_mini_slots_and_doubted(save, causes, whylate):
    path = save(two_mini_slots(2.25))
    expected = {"access": 4.5, "transmit": 4 * SYMBOL_MS, "processing": 2.25}
    assert causes(path, 0) == pytest.approx(expected, abs=1e-6)
    assert "processing offset" in whylate("explain", path).stderr


OVERTAKING = [
    frame_row("arrival", 0, 0, 0, 40),
    frame_row("arrival", 0, 1, 40, 100),
    frame_row("arrival", 3, 2, 40, 70),
    *block_rows(9, 0, 40),
    frame_row("delivered", 5, 0, 0, 40),
    *block_rows(14, 40, 70),
    frame_row("delivered", 7.5, 2, 40, 70),
    *block_rows(19, 70, 100),
    *block_rows(24, 100, 130),
    frame_row("delivered", 12.5, 1, 70, 130),
]


def test_frames_are_joined_by_their_final_bytes(save, causes, nr, whylate):
    path = save(OVERTAKING)
    moved = frames_of(nr, path).loc[1]
    assert (moved.lo, moved.hi, len(json.loads(moved.tbs))) == (70, 130, 2)
    assert causes(path, 1) == {"access": 4.5, "queued": 2.5, "overtaken": 2.5, "transmit": 3}
    assert "behind message 0" in whylate("explain", path, "--id", 2).stdout


def test_a_moved_frame_that_never_ends_is_not_given_anothers_blocks(save, nr, whylate):
    path = save(OVERTAKING[:-1])
    assert frames_of(nr, path).loc[1].tbs == "[]"
    assert "overtook each other" in whylate("summary", path).stderr
