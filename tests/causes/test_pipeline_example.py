"""A 40 ms stall planted in any hop of a three-process pipeline is named as the verdict."""

import itertools

import pytest

STAGES = ["create", "send", "receive", "forward", "arrive", "finish"]
ATTEMPTS = 4  # a loaded machine may add a longer stall of its own


@pytest.mark.parametrize("hop", list(itertools.pairwise(STAGES)), ids="-".join)
def test_a_stall_in_any_hop_is_the_verdict(whylate, build, tmp_path, hop):
    pipeline = [build / "examples/pipeline", "--messages", 150, "--stall", hop[1]]
    for _ in range(ATTEMPTS):
        whylate("record", "--force", "-o", tmp_path / "run", "--", *pipeline)
        (worst,) = whylate.json("explain", tmp_path / "run")["messages"]
        verdict = worst["verdict"]
        # Those that queued behind the stalled message may be slower still.
        origin = verdict.get("backlog") or {**verdict, "id": worst["id"]}
        if (origin["id"], origin["from"], origin["to"]) == ("100", *hop):
            break
    assert (origin["id"], origin["from"], origin["to"]) == ("100", *hop)
    (stalled,) = whylate.json("explain", tmp_path / "run", "--id", 100)["messages"]
    assert (stalled["verdict"]["from"], stalled["verdict"]["to"]) == hop
    assert [each["to"] for each in stalled["hops"]] == STAGES[1:]
    assert stalled["hops"][STAGES.index(hop[0])]["ns"] >= 40_000_000
    assert len({each["stream"] for each in stalled["hops"]}) == 3


def test_an_unknown_stage_is_refused(program):
    assert "usage" in program("examples/pipeline")("--stall", "create", status=2).stderr
