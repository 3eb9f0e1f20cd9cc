"""Stamping from Python."""

import sys

import pytest
import whylate as wl

from record import stored_format


def test_a_stage_is_declared_first_or_an_end_by_the_call_that_stamps_it(record):
    run = record("""
import whylate
whylate.begin("request", 1, size=3)
whylate.stamp("reply", 1)
whylate.end("reply", 1)
whylate.end("reply", 2, space="mac")
""")
    (stream,) = stored_format.streams(run)
    assert [(r.event, r.id, r.place, r.fields) for r in stream.records] == [
        ("request", 1, "first", {"size": 3}),
        ("reply", 1, "inferred", {}),
        ("reply", 1, "end", {}),
        ("reply", 2, "end", {}),
    ]


def test_every_probe_is_recorded_with_its_fields(record):
    run = record("""
import numpy, whylate
whylate.thread_begin("dapp")
whylate.stamp("rx", numpy.uint32(1), n=-5, snr=numpy.float32(1.5), mode="fast")
whylate.stamp("rx", 2, n=2.5)
whylate.link(1, 7, child_space="mac")
whylate.cause("gc", 7, space="mac")
whylate.stamp("tx", 7, space="mac")
whylate.drop("full", 2, n=True)
whylate.discard("other", 3)
whylate.note("tick", 4)
""")
    rows = wl.open(run).records().to_arrow().to_pylist()
    keys = ["event", "kind", "id", "n", "n_f64", "snr", "mode", "child", "space", "child_space"]
    assert [[row[key] for key in keys if row[key] is not None] for row in rows] == [
        ["rx", "stage", 1, -5, 1.5, "fast"],
        ["rx", "stage", 2, 2.5],
        ["link", "link", 1, 7, "mac"],
        ["gc", "cause", 7, "mac"],
        ["tx", "stage", 7, "mac"],
        ["full", "drop", 2, 1],
        ["other", "discard", 3],
        ["tick", "note", 4],
    ]
    assert {row["role"] for row in rows} == {"dapp"}
    [hop] = wl.open(run).explain(1)["messages"][0]["hops"]
    assert "gc" in [cause["cause"] for cause in hop["causes"]]


def test_threads_forks_and_c_peers_share_a_capture(record, build):
    peer = [str(build / "examples/slot_pipeline"), "--seconds", "0.1"]
    run = record(f"""
import os, subprocess, threading, whylate
def work(role):
    whylate.thread_begin(role)
    for _ in range(500):
        whylate.note("python.work", whylate.unique_id())
work("parent")
if os.fork() == 0:
    work("child")
    os._exit(0)
os.wait()
thread = threading.Thread(target=work, args=["thread"])
thread.start()
subprocess.run({peer}, check=True)
thread.join()
""")
    frame = wl.open(run).records().to_pandas()
    ours = frame[frame["event"] == "python.work"]
    assert ours["role"].tolist() == ["parent"] * 500 + ["child"] * 500 + ["thread"] * 500
    assert ours["id"].is_unique
    assert "slot_pipeline" in set(frame["process"])


def test_names_past_the_limit_count_as_lost(record, whylate):
    run = record("import whylate\nfor i in range(17000): whylate.note(f'n{i}', i)")
    info = whylate.json("info", run)
    assert info["lost"] > 0 and info["records"] + info["lost"] == 17000


@pytest.mark.parametrize(
    "call",
    [
        lambda: wl.stamp("rx"),
        lambda: wl.stamp(b"rx", 1),
        lambda: wl.stamp("rx", "one"),
        lambda: wl.stamp("rx", 1, value=None),
        lambda: wl.stamp("rx", 1, space=3),
        lambda: wl.stamp("rx", 1, **{f"f{i}": i for i in range(33)}),
        lambda: wl.stamp_at(1.5, "rx", 1),
        lambda: wl.link(1, "two"),
    ],
)
def test_a_wrong_call_fails_also_while_recording_is_off(call):
    with pytest.raises(TypeError):
        call()


def test_an_integer_beyond_64_bits_keeps_its_size(record):
    run = record("import whylate; whylate.note('n', 0, a=2**70, b=-(2**63) - 1, c=-(10**400))")
    [row] = wl.open(run).records().to_arrow().to_pylist()
    assert (row["a"], row["b"], row["c"]) == (2.0**70, -(2.0**63), float("-inf"))


def test_a_call_and_a_late_drop_are_triggers(whylate, build, tmp_path):
    source = """
import time, whylate
now = time.monotonic_ns()
whylate.stamp_at(now - 60_000_000, "rx", 1)
whylate.drop("timeout", 1)
whylate.stamp_at(now + 50_000_000, "rx", 2)
whylate.stamp_at(now + 50_000_001, "tx", 2)
time.sleep(0.1)
whylate.trigger("the robot stopped")
"""
    flags = ["--deadline", "20ms", "--before", "0", "--after", "0"]
    program = ["--", sys.executable, "-c", source]
    environment = {"PYTHONPATH": build / "python"}
    said = whylate("watch", "-o", tmp_path / "kept", *flags, *program, env=environment).stderr
    assert "message 1 was dropped (timeout) after" in said and "the robot stopped" in said


def test_following_gives_the_first_hops_their_causes(record, whylate):
    """The interpreter's start fills batches with context switches, before any record of its own."""
    run = record("""
import time, whylate
for _ in range(20):
    time.sleep(0.002)
for i in range(50):
    whylate.stamp("rx", i)
    whylate.stamp("tx", i)
""")
    flags = ["export", run, "--table", "hops", "-o", "-"]
    assert whylate(*flags, "--follow").stdout == whylate(*flags).stdout
