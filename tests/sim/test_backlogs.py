"""A backlog belongs to the stall that made it, in waveforms."""

import random
import subprocess
from pathlib import Path

import pytest
from formats.waveforms import write_vcd

pytestmark = pytest.mark.sanitized

UNITS = ["tb.first", "tb.worker", "tb.second", "tb.sink"]


@pytest.fixture
def incidents(whylate, tmp_path):
    """The root of each incident of line.v with those stalls, and the cycle in its middle."""

    def run(stalls, *flags):
        rows = [(UNITS.index(unit) + 1, begin, end) for unit, begin, end in stalls]
        rows.append((5, 2 * stalls[-1][2] + 3000, 0))
        (tmp_path / "stalls").write_text("".join("{:x} {:x} {:x}\n".format(*row) for row in rows))
        for command in (
            ["iverilog", "-o", "line", *flags, Path(__file__).with_name("line.v")],
            ["vvp", "-n", "line", "+stalls=stalls"],
        ):
            subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        summary = whylate.json("summary", tmp_path / "line.vcd")
        assert {entry["root"]["role"] for entry in summary["roots"]} == {
            unit for unit, _, _ in stalls
        }
        roots = [incident["root"] for incident in summary["incidents"]]
        return sorted(((r["start_ns"] + r["ns"] / 2) / 10, r["role"]) for r in roots)

    return run


def assert_one_each(found, stalls):
    assert [role for _, role in found] == [unit for unit, _, _ in stalls]
    for (cycle, _), (_, begin, end) in zip(found, stalls, strict=True):
        assert begin <= cycle < end


@pytest.mark.parametrize("flags", [[], ["-DNAMED"]])
def test_each_stall_is_one_incident_with_its_backlog(incidents, flags):
    rng = random.Random(1)
    begins = [1000 * n + rng.randrange(100) for n in range(1, 41)]
    stalls = [(rng.choice(UNITS), begin, begin + rng.randrange(80, 300)) for begin in begins]
    assert_one_each(incidents(stalls, *flags), stalls)


@pytest.mark.parametrize("unit", UNITS)
def test_a_stall_within_a_backlog_is_its_own(incidents, unit):
    stalls = [("tb.sink", 500, 900), (unit, 1000, 1060)]
    assert_one_each(incidents(stalls), stalls)


def test_a_backlog_stays_downstream_of_its_stall(whylate, tmp_path):
    """While `a` drains, `b` is congested for its own reasons."""
    stall = [not (100 <= n < 300 or (300 <= n < 400 and n % 8 != 4)) for n in range(3000)]
    busy = [not (320 <= n < 384 and n % 8) for n in range(3000)]
    valid = [1] * 3000
    signals = {"t.a_valid": valid, "t.a_ready": stall, "t.b_valid": valid, "t.b_ready": busy}
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    found = whylate.json("summary", vcd)["incidents"]
    assert [(i["root"]["role"], i["late"]) for i in found] == [
        ("receiver of a", 14),
        ("receiver of b", 8),
    ]
