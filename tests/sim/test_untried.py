"""A switch that only asks for room, against its own account of each edge."""

import json
from collections import Counter, defaultdict

import pytest

pytestmark = pytest.mark.sanitized


@pytest.fixture
def crossbar(program, tmp_path):
    """The capture, and for each packet the cycles that the switch left it, by cause and output."""

    def run(style):
        truth = defaultdict(Counter)
        for line in program("tests/crossbar")(style, tmp_path / "run").stdout.splitlines():
            packet, _, way, cause = line.split()
            truth[packet][cause, f"switch->sink{way}"] += 1
        return tmp_path / "run", truth

    return run


@pytest.mark.parametrize("style", ["peeking", "polling", "stamping"])
def test_each_cycle_of_a_head_has_its_cause_and_output(whylate, crossbar, style):
    run, truth = crossbar(style)
    messages = whylate.json("explain", run, "--worst", 1200)["messages"]
    followed = 0
    for message in messages:
        found, own = Counter(), Counter()
        for hop in message["hops"]:
            if hop["from"].endswith("->switch.send"):
                found.update({cause["cause"]: cause["ns"] for cause in hop["causes"]})
        for (cause, _), cycles in truth[message["id"]].items():
            own[cause] += cycles
        assert [found[c] for c in ("backpressure", "arbitration")] == [
            own[c] for c in ("backpressure", "arbitration")
        ], message["id"]
        if own["backpressure"] > 20 and message["verdict"]["chain"][0]["role"] == "switch":
            [output] = {output for _, output in truth[message["id"]]}
            if message["verdict"]["cause"] == "backpressure":
                assert message["verdict"]["root"]["role"] == output.removeprefix("switch->")
                followed += 1
    assert followed > 10
    if style == "stamping":
        assert "a text that does not last" in (text := whylate("print", run).stdout)
        assert "???" not in text


def test_a_head_that_is_never_named_again_is_right_or_unknown(whylate, crossbar):
    run, truth = crossbar("unnamed")
    names = {port: f"switch->sink{way}" for way, port in enumerate((4, 5, 6))}
    cycles = Counter()
    for line in whylate("export", run, "--format", "jsonl", "-o", "-").stdout.splitlines():
        wait = json.loads(line)
        if wait["event"] == "wait.backpressure" and wait["role"] == "switch" and wait["link"] >= 0:
            outputs = {output for _, output in truth[str(wait["id"])]}
            verdict = "unknown" if wait["on"] == -2 else names.get(wait["on"]) in outputs
            cycles[verdict] += wait["until"] - wait["since"]
    assert cycles[False] == 0
    assert cycles[True] > cycles["unknown"]


def test_a_sources_queue_is_followed_when_the_trace_ends(whylate, crossbar):
    """The sources only ask for room, and sink 2 has stopped."""
    run, _ = crossbar("polling")
    issued = [
        json.loads(line)
        for line in whylate("export", run, "--format", "jsonl", "-o", "-").stdout.splitlines()
    ]
    last = [r["id"] for r in issued if r["event"] == "issue"][-10]
    stuck = whylate.json("explain", run, "--id", last)["messages"][0]
    assert (stuck["chain"][0]["cause"], stuck["root"]["role"]) == ("queued", "sink2")


def test_a_source_that_asks_is_refused_as_long_as_one_that_tries(whylate, program, tmp_path):
    cycles = {}
    for style in ("polling", "trying"):
        program("tests/crossbar")(style, tmp_path / style)
        found = whylate.json("stats", tmp_path / style)["dumps"][0]["statistics"]
        cycles[style] = [found[f"source{n}->switch.refusedCycles"]["value"] for n in range(3)]
    assert cycles["polling"] == cycles["trying"]
    assert min(cycles["trying"]) > 500
