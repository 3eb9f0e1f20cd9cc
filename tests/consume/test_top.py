"""`whylate top` on a running program whose hops are known."""

import json
import subprocess

import pytest
from consume.producer_scripts import Producer, Script

pytestmark = pytest.mark.sanitized

STAGES = ["--from", "in", "--to", "out"]


def add_messages(script, ids, slow_ns):
    """A message each 10 ms, which takes 100 ns to `mid`, and then `slow_ns` or less."""
    for id_ in ids:
        start_ns = id_ * 10_000_000
        script.write(0, start_ns, 0, id_)
        script.write(0, start_ns + 100, 1, id_)
        script.write(0, start_ns + 100 + slow_ns - id_ % 100, 2, id_)


def pipeline():
    script = Script()
    script.stream("worker")
    for name in ("in", "mid", "out"):
        script.event(name)
    return script


def test_frames_follow_the_program(whylate, build, tmp_path):
    script = pipeline()
    with Producer(build, tmp_path / "run") as producer:
        add_messages(script, range(1000), 300)
        script.say("advance", 0, 10_000_000_000)
        producer.run(script)
        command = [whylate.path, "top", tmp_path / "run", "--json", "--interval", "10ms", *STAGES]
        command += ["--frames", "6000"]  # so that a fault ends the test
        top = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        frames = []
        while not frames or frames[-1]["complete"] < 800:
            frames.append(json.loads(top.stdout.readline()))
        early = len(frames)
        add_messages(script, range(1000, 2000), 800)
        producer.run(script)
    frames += map(json.loads, top.stdout)
    assert top.wait() == 0

    last = frames[-1]
    assert last["last"] and last["complete"] == 2000
    assert [(role["role"], role["records"], role["lost"]) for role in last["roles"]] == [
        ("worker", 6000, 0)
    ]
    assert [(hop["from"], hop["to"], hop["all"]) for hop in last["hops"]] == [
        ("in", "mid", {"count": 2000, "p50_ns": 100, "p99_ns": 100, "max_ns": 100}),
        ("mid", "out", {"count": 2000, "p50_ns": 300, "p99_ns": 798, "max_ns": 800}),
    ]
    assert frames[early - 1]["hops"][1]["all"]["max_ns"] == 300
    assert sum(frame["total"]["recent"]["count"] for frame in frames) == 2000
    records_before = 0
    for frame in (frame for frame in frames if frame["roles"]):
        (role,) = frame["roles"]
        if frame["recent_ns"]:  # the records of one instant have no rate
            counted = role["records_per_s"] * frame["recent_ns"] / 1e9
            assert counted == pytest.approx(role["records"] - records_before)
        records_before = role["records"]


def test_the_screen_shows_loss_and_hops(whylate, build, tmp_path):
    script = pipeline()
    add_messages(script, range(3000), 300)
    capture = script.record(build, tmp_path / "run", WHYLATE_RING_SIZE="64K")
    lost = whylate.json("info", capture)["lost"]
    screen = whylate("top", capture, *STAGES).stdout
    assert lost > 0 and f"{lost:,} records lost in all" in screen
    assert "in → mid" in screen and "100 ns" in screen
