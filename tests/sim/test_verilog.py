"""The simulated FIFO against async_fifo.v under Icarus Verilog, edge for edge."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent

CLOCKS_PS = [
    (1000, 1000, 0),
    (1000, 1000, 500),
    (250, 4000, 0),
    (4000, 250, 1),
    (600, 900, 0),
    (1000, 600, 200),
    (1001, 1000, 0),
    (1326, 914, 137),
]


def lines_of(side, text):
    return [line for line in text.splitlines() if line.startswith(side)]


@pytest.mark.parametrize("clocks", CLOCKS_PS, ids=str)
@pytest.mark.parametrize(("address_bits", "stages"), [(1, 2), (2, 3), (4, 2), (3, 64)])
def test_every_edge_agrees(program, tmp_path, clocks, address_bits, stages):
    parameters = {
        "WRITE_PERIOD_PS": clocks[0],
        "READ_PERIOD_PS": clocks[1],
        "READ_PHASE_PS": clocks[2],
        "END_PS": 2_000_000,
        "ADDRESS_BITS": address_bits,
        "STAGES": stages,
        "SEED": sum(clocks) + stages,
    }
    flags = [f"-Pfifo_bench.{name}={value}" for name, value in parameters.items()]
    sources = [HERE / "fifo_bench.v", HERE / "async_fifo.v"]
    subprocess.run(["iverilog", "-o", tmp_path / "bench", *flags, *sources], check=True)
    expected = subprocess.check_output(["vvp", "-n", tmp_path / "bench"], text=True)
    actual = program("tests/fifo_edges")(*parameters.values()).stdout

    assert " took 10\n" in expected
    for side in ("write", "read"):
        assert lines_of(side, actual) == lines_of(side, expected)
