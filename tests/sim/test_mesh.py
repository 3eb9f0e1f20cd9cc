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


@pytest.mark.parametrize(("seed", "load"), [(1, 6), (4, 11)])
def test_every_cycle_has_the_oracles_cause(whylate, mesh, seed, load):
    clocks = ["--core-ps", 1000, "--router-ps", 2000, "--bank-ps", 3000]
    run, planted = mesh(*clocks, "--stalls", 3, "--seed", seed, "--load", load)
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


def test_link_statistics_are_the_oracles(whylate, mesh):
    run, planted = mesh("--stalls", 3, "--load", 6, "--seed", 4)
    oracle = Mesh([400, 1000, 1250], 6, planted["packets"] // 16, 4, planted["stalls"])
    oracle.run()
    found = whylate.json("stats", run)["dumps"][0]["statistics"]
    cycles = oracle.ledger.now / 1000
    refusals = Counter(name for name, _ in oracle.refusals)
    assert len(oracle.links) == 48
    assert max(refusals.values()) > 100
    for name, truth in oracle.links.items():
        assert found[f"{name}.transfers"]["value"] == truth["transfers"]
        assert found[f"{name}.stallCycles"]["value"] == truth["stallCycles"]
        assert found[f"{name}.refusedCycles"]["value"] == refusals[name]
        assert found[f"{name}.occupancy"]["value"] == pytest.approx(truth["held"] / cycles)
        assert found[f"{name}.throughput"]["value"] == pytest.approx(truth["transfers"] / cycles)


@pytest.mark.sanitized
def test_serial_and_parallel_traces_are_identical(whylate, mesh):
    runs = [mesh("--stalls", 2, "--load", 8, "--workers", n, name=str(n))[0] for n in (1, 3)]
    serial, parallel = (whylate("print", run).stdout for run in runs)
    assert "wait.arbitration" in serial
    assert serial == parallel


@pytest.mark.sanitized
def test_streamed_outputs_equal_later_exports(whylate, mesh, tmp_path):
    run, planted = mesh("--text", 1, "--perfetto", 1)
    assert whylate.json("summary", run)["complete"] == planted["packets"]
    whylate("export", run, "--format", "chronon", "-o", tmp_path / "logs")
    for domain in ("core", "router", "bank"):
        name = f"text-domain-{domain}.log"
        streamed, later = (
            (folder / name).read_text() for folder in (run / "text", tmp_path / "logs")
        )
        assert streamed.splitlines()[1:] == later.splitlines()[1:]
    recovered = whylate("recover", run / "timeline.pftrace", "-o", tmp_path / "kept")
    assert "no torn packet" in recovered.stderr
    assert (run / "timeline.pftrace").stat().st_size > 20 * planted["packets"]


@pytest.mark.parametrize(
    ("count", "flags"),
    [
        (200, ["--load", 1]),
        (6, ["--load", 9, "--seed", 3]),  # each backlog congests routers far from its stall
        (60, ["--load", 2, "--spacing", 150]),  # stalls overlap, and some end together
    ],
)
def test_each_planted_stall_is_one_incident_with_its_unit_as_root(whylate, mesh, count, flags):
    """No unit declares its stall."""
    run, planted = mesh("--stalls", count, "--declare", 0, *flags)
    late = ["--late", "45ns"] if "--spacing" in flags else []
    found = []
    for incident in whylate.json("summary", run, *late)["incidents"]:
        root = incident["root"]
        found += [
            n
            for n, stall in enumerate(planted["stalls"])
            if stall["unit"] == root["role"]
            and stall["begin_ps"] <= 1000 * (root["start_ns"] + root["ns"] / 2) < stall["end_ps"]
        ] or [-1]
        assert late or "output_unknown" not in root
    harmless = {118, 188}  # of the 200, these end within 8 ns of the only packet that meets them
    assert sorted(found) == [n for n in range(count) if n not in harmless]
