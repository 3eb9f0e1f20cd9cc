"""Captures of format version 1 from both architectures. Every later whylate must read them alike.

Never record them again: a new version of the format gets samples of its own. Each holds a scripted
run of 20 journeys, and the scenarios `fields`, `killed 2000` with a small ring that drops, and
`forks_with_a_stream 10 private`. The answers below follow from those programs.
"""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.sanitized

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(params=[("x86-64", "tsc"), ("aarch64", "cntvct")], ids=lambda pair: pair[0])
def counter(request, rig):
    """Puts a sample in the rig, and gives the name of its clock."""
    shutil.copytree(SAMPLES / f"v1-{request.param[0]}", rig.capture)
    return request.param[1]


def test_its_records(rig, counter):
    streams = {stream.role: stream for stream in rig.streams()}
    info = rig.info()
    unnamed = "scenario" if counter == "tsc" else "qemu-aarch64"  # the name that its thread had
    assert (info["properties"]["format_version"], info["warnings"]) == ("1", [])
    assert {s["role"]: (s["records"], s["lost"], s["clock"]) for s in info["streams"]} == {
        "sender": (40, 0, counter),
        "receiver": (20, 0, counter),
        unnamed: (2, 0, counter),
        "plain.worker": (1000, 1000, "monotonic"),
        "model": (20, 0, "core"),
    }
    assert [r.time_ns for r in streams["model"].records] == [n * 10**6 // 3 for n in range(20)]
    typed = streams[unnamed].records[0].fields
    assert [typed[name] for name in "uifet"] == [2**64 - 1, -(2**63), -0.1, "failed", "12345678"]


@pytest.mark.usefixtures("counter")
def test_its_slowest_message(rig):
    ends = ["--from", "send", "--to", "deliver"]
    (worst,) = rig.whylate.json("explain", rig.capture, *ends)["messages"]
    assert (worst["id"], worst["total_ns"]) == ("113", 40_005_000)
