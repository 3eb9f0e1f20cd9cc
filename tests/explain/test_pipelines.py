"""Random pipelines against their generator's truth, and each way of asking against the rest."""

import csv
import io

import pytest
from pipelines import STALL, Pipeline

pytestmark = pytest.mark.sanitized


def rows_of(whylate, capture, *flags):
    text = whylate("export", capture, "--table", "journeys", "-o", "-", *flags).stdout
    return list(csv.DictReader(io.StringIO(text)))


def sure_of(rows):
    return {
        (int(row["id"]), int(row["start_ns"]), int(row["total_ns"]))
        for row in rows
        if row["status"] == "complete" and not row["flags"]
    }


def truth_of(pipeline):
    return {(m.id, m.start, m.total) for m in pipeline.messages if m.status == "complete"}


@pytest.mark.parametrize("seed", [*range(24), 32, 41, 57, 85, 86, 96])
def test_every_journey_is_exact_and_the_planted_stall_is_the_verdict(whylate, run, seed):
    pipeline = Pipeline(seed, 6000, wraps=64 if seed % 3 == 2 and seed < 24 else None)
    capture = run(pipeline.lines)
    rows = rows_of(whylate, capture)
    assert (sure_of(rows), len(rows)) == (truth_of(pipeline), len(pipeline.messages))
    planted = pipeline.planted
    (worst,) = whylate.json("explain", capture)["messages"]
    assert (int(worst["id"]), worst["verdict"]["to"]) == (planted.id, planted.stalled)
    assert worst["verdict"]["excess_ns"] == pytest.approx(STALL, rel=0.02)
    assert worst["verdict"]["cause"] != "retry"
    longest = max(message.total for message in pipeline.messages)
    whylate("check", capture, "--budget", f"max={longest}ns")
    whylate("check", capture, "--budget", f"max={longest - 1}ns", status=1)


@pytest.mark.large
@pytest.mark.parametrize("seed", range(300, 308))
def test_with_loss_and_late_branches_none_is_wrong_unflagged_and_all_agree(whylate, run, seed):
    pipeline = Pipeline(seed, 90_000, troubled=True, lossy=seed % 2)
    capture = run(pipeline.lines)
    rows = rows_of(whylate, capture)
    assert sure_of(rows) <= truth_of(pipeline)
    assert len(sure_of(rows)) > 0.8 * len(pipeline.messages)

    summary = whylate.json("summary", capture)
    explanation = whylate.json("explain", capture, "--worst", 5)
    for threads in (1, 2, 7):
        assert whylate.json("summary", capture, "--threads", threads) == summary
        assert whylate.json("explain", capture, "--worst", 5, "--threads", threads) == explanation
    totals = [int(row["total_ns"]) for row in rows if row["status"] == "complete"]
    assert (summary["messages"], summary["complete"]) == (len(rows), len(totals))
    assert summary["total"]["max_ns"] == max(totals)
    assert sum(incident["late"] for incident in summary["incidents"]) == summary["late"]
    worst = [(message["id"], message["total_ns"]) for message in explanation["messages"]]
    exported = rows_of(whylate, capture, "--worst", 5)
    assert [(row["id"], int(row["total_ns"])) for row in exported] == worst
    assert summary["incidents"][0]["slowest"] == worst[0][0]
    assert f"message {worst[0][0]} took" in whylate("report", capture, "-o", "-").stdout
    check = whylate.json("check", capture, "--budget", "max=1ns", status=1)
    assert check["checks"][0]["measured_ns"] == max(totals)
    assert check["doubts"] == summary["doubts"] == explanation["doubts"]


@pytest.mark.large
def test_tens_of_thousands_of_episodes_are_counted_exactly_on_any_threads(whylate, run):
    """Every fifth message stalls, and holds up the next."""
    lines, stalls = [], 30_000
    for n in range(5 * stalls):
        sent = 10**9 + n * 100_000
        stall_ns = 150_000 + n % 997 if n % 5 == 0 else 0
        free = max(sent + 1000, lines[-1][1] + 1 if lines else 0)
        lines += [("s", sent, "stage", "send", n), ("w", free, "stage", "take", n)]
        lines.append(("w", free + 1000 + stall_ns, "stage", "done", n))
    capture = run(sorted(lines, key=lambda line: line[1]))
    summary = whylate.json("summary", capture, "--threads", 1)
    assert sum(incident["late"] for incident in summary["incidents"]) == 2 * stalls
    assert sum(incident["episodes"] for incident in summary["incidents"]) == stalls
    assert sum(root["episodes"] for root in summary["roots"]) == stalls
    for threads in (2, 7):
        assert whylate.json("summary", capture, "--threads", threads) == summary
