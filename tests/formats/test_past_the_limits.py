"""Input past a limit is refused, under a cap on memory and processor time."""

import gzip
import json
import resource

import pytest

MIB = 1 << 20
TABLE = b"id,a_ns,b_ns\n"


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def packed(head, filling, mebibytes):
    """Members of a gzip file follow one another, so one is enough to compress."""
    return gzip.compress(head) + gzip.compress(filling * (MIB // len(filling))) * mebibytes


def many_events():
    return b"time_ns,event,id\n" + b"".join(b"%d,e%d,%d\n" % (n, n, n // 2) for n in range(70_000))


def many_columns():
    return b",".join(b"t%d_ns" % n for n in range(5000)) + b"\n" + b"1," * 4999 + b"1\n"


CASES = {
    "times its size": lambda: packed(b'[{"ph": "i", "ts": 1},', b" ", 4096),
    "4 MiB": lambda: TABLE + b"1,2,3\n" * 20_000 + b"7" * 5 * MIB,
    "kinds of event": many_events,
    "columns": many_columns,
}


@pytest.mark.parametrize("limit", CASES)
def test_it_is_refused(whylate, tmp_path, limit):
    path = tmp_path / "input"
    path.write_bytes(CASES[limit]())
    error = whylate("summary", path, status=2, preexec_fn=capped).stderr
    path.unlink()
    assert str(path) in error and limit in error


def test_a_long_value_costs_no_event(whylate, tmp_path):
    events = [{"ph": "i", "ts": n, "name": "tick", "pid": 1, "tid": 1} for n in range(3)]
    events[1]["args"] = {"picture": 'a"' * 4 * MIB}
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(events))
    info = whylate.json("info", path, preexec_fn=capped)
    assert (info["properties"]["events_read"], info["warnings"]) == ("3", [])
