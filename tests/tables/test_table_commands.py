"""Tables and rules as a user meets them: through summary and explain."""

import csv
import statistics
from decimal import Decimal

import pytest

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize("flags", [["--id-column", "seqno"], []])
def test_the_edaf_uplink(whylate, data, flags):
    path = data / "edaf" / "uplink.csv"
    worst = whylate.json("explain", path, *flags)["messages"][0]
    assert (worst["id"], worst["total_ns"]) == ("217", 134_325_200)
    assert sum(hop["ns"] for hop in worst["hops"]) == 134_325_200
    assert worst["hops"][0]["from"] == "send.timestamp"
    assert worst["hops"][-1]["to"] == "receive.timestamp"

    with open(path) as file:
        totals = [
            int((Decimal(row["receive.timestamp"]) - Decimal(row["send.timestamp"])) * 10**9)
            for row in csv.DictReader(file)
        ]
    summary = whylate.json("summary", path, *flags)
    assert summary["messages"] == summary["complete"] == 479
    assert summary["total"]["p50_ns"] == statistics.median(totals) == 18_853_400


def test_rows_stay_whole_messages_whatever_their_gaps(whylate, save):
    """The third row lacks its first stage, the fourth its last, and the fifth is out of order."""
    rows = ["1,10,12,15", "1,11,13,41", "2,,22,25", "3,30,32,", "4,42,40,45"]
    rows += [f"{n},{n * 10},{n * 10 + 2},{n * 10 + 5}" for n in range(5, 40)]
    path = save("\n".join(["id,in_ms,mid_ms,out_ms", *rows, ""]))
    summary = whylate.json("summary", path)
    assert (summary["messages"], summary["total"]["max_ns"]) == (40, 30_000_000)
    (lost,) = whylate.json("explain", path, "--id", 3)["messages"]
    assert lost["status"] == "incomplete"


def test_an_export_gives_the_same_summary(whylate, data, tmp_path):
    rings = data / "latrec" / "b_full_path" / "rings"
    whylate("export", rings, "--all-records", "--format", "csv", "-o", tmp_path / "out.csv")
    before, after = (whylate.json("summary", path) for path in (rings, tmp_path / "out.csv"))
    for key in ("messages", "complete", "dropped", "incomplete", "total"):
        assert after[key] == before[key]


def test_suggested_rules_join_what_nothing_joined(whylate, save):
    lines = [
        f"{n * 100},accept,{n + 500},,3\n{n * 100 + 7 + 50 * (n == 9)},reply,,{n + 500},3\n"
        for n in range(20)
    ]
    path = save("time_us,event,request,answer_to,shard\n" + "".join(lines))
    result = whylate("summary", path, "--id-column", "none")
    advice = result.stdout + result.stderr
    assert '"accept" (20): "request"\n' in advice
    assert '"reply" (20): "answer_to"\n' in advice
    rules = [line for line in advice.splitlines() if line.startswith(("  rules:", "    - {"))]
    worst = whylate.json("explain", path, "--rules", save("\n".join(rules), "r.yaml"))
    assert (worst["messages"][0]["id"], worst["messages"][0]["total_ns"]) == ("509", 57_000)


def test_rules_join_segments_by_their_bytes(whylate, save):
    events = "t_us,event,n,at,size\n1,in,1,0,100\n2,in,2,100,20\n5,tx,1,0,60\n6,rx,1,,\n"
    events += "20,tx,2,60,60\n23,rx,2,,\n"
    rules = """rules:
      - {event: in, as: first, id: n, holds: {from: at, length: size}}
      - {event: tx, id: n, space: pdu, carries: {from: at, length: size}}
      - {event: rx, as: end, id: n, space: pdu}"""
    found = whylate.json("explain", save(events), "--rules", save(rules, "r.yaml"), "--worst", 5)
    assert [(m["id"], m["total_ns"]) for m in found["messages"]] == [("1", 22_000), ("2", 21_000)]


def test_a_second_thread_reads_ahead_and_changes_nothing(whylate, save):
    rows = (f"{n},{n * 10},{n * 10 + 2 + n * 7 % 31},/p{n % 3}\n" for n in range(40_000))
    path = save("id,in_us,out_us,url\n" + "".join(rows))
    alone = whylate.json("summary", path, "--threads", 1)
    assert (alone["complete"], alone["total"]["max_ns"]) == (40_000, 32_000)
    assert whylate.json("summary", path, "--threads", 2) == alone
