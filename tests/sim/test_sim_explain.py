"""`explain` and `summary` on simulated transactions, and on the scheduler itself."""

from collections import defaultdict
from fractions import Fraction


def causes_of(message):
    return {cause["cause"]: cause["ns"] for hop in message["hops"] for cause in hop["causes"]}


def test_explain_times_a_crossing_exactly(cdc, whylate, tmp_path):
    cdc("--batches", 2000, "--trace", tmp_path / "run")
    (message,) = whylate.json("explain", tmp_path / "run", "--id", 100)["messages"]

    written = Fraction(99, 914_000_000)
    edges = [Fraction(137, 10**12) + Fraction(n, 1_326_000_000) for n in range(200)]
    k = next(n for n, time in enumerate(edges) if time > written)
    ns = [int(time * 10**9) for time in (written, edges[k + 2], edges[k + 4])]
    assert message["status"] == "complete"
    assert message["total_ns"] == ns[2] - ns[0]
    hop = message["hops"][0]
    assert hop["causes"] == [{"cause": "synchronizer", "ns": ns[1] - ns[0], "ps": hop["ps"]}]


def test_explain_names_the_causes_behind_a_slow_reader(cdc, whylate, tmp_path):
    flags = "--write-hz 100000000 --read-hz 10000000 --batches 5000"
    totals = cdc(*flags.split(), "--trace", tmp_path / "run")
    summary = whylate.json("summary", tmp_path / "run")
    assert summary["complete"] == totals["received"]
    (message,) = whylate.json("explain", tmp_path / "run", "--id", 100)["messages"]
    assert message["flags"] == []
    assert {"backpressure", "synchronizer", "queued"} <= causes_of(message).keys()


def test_percentiles_in_cycles_are_those_of_the_hops(cdc, whylate, tmp_path):
    flags = "--write-hz 1326000000 --read-hz 914000000 --batches 1500"
    cdc(*flags.split(), "--trace", tmp_path / "run")
    cycles = defaultdict(list)
    for message in whylate.json("explain", tmp_path / "run", "--worst", 10_000)["messages"]:
        for hop in message["hops"]:
            cycles[hop["to"], hop["clock"]].append(hop["cycles"])
    hops = whylate.json("summary", tmp_path / "run")["hops"]
    assert len(hops) == 5
    for hop in hops:
        truth = sorted(cycles[hop["to"], hop["clock"]])
        found = [hop[f"{key}_cycles"] for key in ("min", "p50", "max")]
        assert found == [truth[0], truth[(len(truth) - 1) // 2], truth[-1]]


def test_a_load_is_one_journey_across_four_fifos(three_domains, whylate, tmp_path):
    three_domains("--loads", 2000, "--trace", tmp_path / "run")
    summary = whylate.json("summary", tmp_path / "run")
    assert summary["messages"] == summary["complete"] == 2000
    (worst,) = whylate.json("explain", tmp_path / "run", "--worst", 1)["messages"]
    stages = [hop["to"] for hop in worst["hops"]]
    visible = [stage for stage in stages if stage.endswith(".visible")]
    assert visible == ["request.visible", "miss.visible", "fill.visible", "reply.visible"]
    assert causes_of(worst)["memory_access"] >= 30  # 20 cycles of 1.5 ns


def test_the_scheduler_records_itself_apart(build, whylate, tmp_path):
    flags = "--work 2000 --skew 2 --batches 2000 --workers 2 --record-scheduler --trace"
    command = [build / "examples/cdc", *flags.split(), tmp_path / "run"]
    whylate("record", "-o", tmp_path / "host", "--", *command)
    streams = whylate.json("info", tmp_path / "run")["streams"]
    assert {stream["role"] for stream in streams} == {"source", "sink"}
    waits = ["--from", "sim.wait.begin", "--to", "sim.wait.end"]
    assert whylate.json("summary", tmp_path / "host", *waits)["complete"] > 0
    steps = ["--from", "sim.step.admit", "--to", "sim.step.retire"]
    assert whylate.json("summary", tmp_path / "host", *steps)["complete"] == 16


def test_the_remedy_for_loss_sets_the_size_of_rings(cdc, whylate, tmp_path):
    flags = ["--batches", 1000, "--lossy", "--trace", tmp_path / "run"]
    cdc(*flags, env={"WHYLATE_RING_SIZE": "16M"})
    streams = whylate.json("info", tmp_path / "run")["streams"]
    assert [stream["ring_bytes"] for stream in streams] == [16 << 20] * 2
