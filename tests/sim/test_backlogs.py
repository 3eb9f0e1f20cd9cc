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


@pytest.mark.parametrize(
    ("way_in", "way_out", "others", "units"),
    [
        (["t.mux.a_in"], ["t.mux.out"], ["t.mux.b_in"], ["t.mux", "receiver of out"]),
        (["t.cpu_in"], ["t.mem_out"], [], ["t", "receiver of mem_out"]),
        (
            ["t.cpu.out", "t.hub.north_in"],
            ["t.hub.east_out", "t.mac.in"],
            ["t.hub.north_out"],
            ["t.hub", "t.mac"],
        ),
        (["t.fifo_in"], ["t.fifo_out"], ["t.mac_in"], ["t.fifo", "receiver of fifo_out"]),
    ],
)
def test_the_name_of_a_port_makes_no_unit(whylate, tmp_path, way_in, way_out, others, units):
    """The output stalls, and the input with it. The last case does name parts of a module."""
    signals = {}
    for names, begin in ((way_in, 104), (way_out, 100)):
        for name in names:
            signals[f"{name}_valid"] = [50 <= n < 300 for n in range(400)]
            signals[f"{name}_ready"] = [not begin <= n < 2 * begin for n in range(400)]
    for name in others:
        signals[f"{name}_valid"] = signals[f"{name}_ready"] = [n == 10 for n in range(400)]
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    [worst] = whylate.json("explain", vcd)["messages"]
    assert [step["role"] for step in worst["verdict"]["chain"]] == units


@pytest.mark.parametrize(("has_gaps", "root"), [(True, "t.node"), (False, "receiver of tx")])
def test_a_stall_that_outlasts_an_output_is_not_put_on_it(whylate, tmp_path, has_gaps, root):
    """With gaps, the node sends whether or not it receives. Without, it drains a buffer first."""
    signals = {
        "t.node.rx_valid": [50 <= n < 400 for n in range(500)],
        "t.node.rx_ready": [not 130 <= n < 330 for n in range(500)],
        "t.node.tx_valid": [100 <= n <= 250 or n % 4 == 0 or not has_gaps for n in range(500)],
        "t.node.tx_ready": [not 100 <= n < 250 for n in range(500)],
    }
    vcd = write_vcd(tmp_path / "a", {"t.clk": (10, signals)})
    [worst] = whylate.json("explain", vcd)["messages"]
    assert worst["total_ns"] == 2000
    assert worst["verdict"]["root"]["role"] == root
    assert worst["verdict"]["root"]["cycles"] == (200 if has_gaps else 150)
