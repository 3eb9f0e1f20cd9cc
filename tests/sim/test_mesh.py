"""A mesh on three clocks with planted stalls, against an oracle that follows it cycle by cycle."""

import json
from collections import Counter

import pytest
from sim.mesh_oracle import Mesh


@pytest.fixture
def mesh(program, tmp_path):
    def run(*flags, name="run"):
        result = program("examples/mesh")(*flags, "--trace", tmp_path / name)
        return tmp_path / name, json.loads(result.stdout)

    return run


@pytest.mark.parametrize(("seed", "load"), [(1, 8), (5, 20)])
def test_every_cycle_has_the_oracles_cause(whylate, mesh, seed, load):
    clocks = ["--core-ps", 1000, "--router-ps", 2000, "--bank-ps", 3000]
    run, planted = mesh(*clocks, "--stalls", 4, "--seed", seed, "--load", load)
    count = planted["packets"]
    truth = Mesh([1000, 2000, 3000], load, count // 16, seed, planted["stalls"]).run()
    messages = whylate.json("explain", run, "--worst", 1500)["messages"]
    seen = set()
    for message in messages:
        ps, in_core = Counter(), True
        for hop in message["hops"]:
            for cause in hop["causes"]:
                ps["in_core" if in_core else cause["cause"]] += 1000 * cause["ns"]
                seen.add(cause["cause"])
            in_core &= not hop["to"].endswith(".write")
        assert ps == +truth[int(message["id"])], message["id"]
    assert len(messages) == 1500
    assert seen - {"own"} == {"in_flight", "synchronizer", "queued", "backpressure", "arbitration"}


@pytest.mark.sanitized
def test_serial_and_parallel_traces_are_identical(whylate, mesh):
    runs = [mesh("--stalls", 2, "--load", 8, "--workers", n, name=str(n))[0] for n in (1, 3)]
    serial, parallel = (whylate("print", run).stdout for run in runs)
    assert "wait.arbitration" in serial
    assert serial == parallel
