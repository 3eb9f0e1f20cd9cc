"""Traces with a known critical path are written in each dialect, and must give it back."""

import base64
import json
import random
from collections import Counter

import pytest

pytestmark = pytest.mark.sanitized

EPOCH_US = 1_722_015_960 * 10**6


def grow(chance, spans, own, trace, parent, start, depth):
    """Adds a span that waits for some children in turn, beside others that nothing waits for."""
    span = {"trace": trace, "id": len(spans) + 1, "parent": parent, "start": start}
    span |= {"service": f"s{depth}", "name": f"op{chance.randrange(3)}"}
    spans.append(span)
    time = start
    for turn in range(chance.randrange(4) * (depth < 3), -1, -1):
        work = chance.randrange(10, 500)
        own[f"{span['service']}: {span['name']}"] += work
        time += work
        if turn:
            end = grow(chance, spans, own, trace, span["id"], time, depth + 1)
            beside = {"id": len(spans) + 1, "parent": span["id"], "name": "beside"}
            spans.append(span | beside | {"start": time + 2, "end": end - 1})
            time = end
    span["end"] = time
    return time


def traces(count, seed=1):
    chance = random.Random(seed)
    spans, truth = [], {}
    for number in range(count):
        trace = f"{chance.getrandbits(128) | 0xA << 124:032x}"
        truth[trace] = Counter()
        grow(chance, spans, truth[trace], trace, 0, EPOCH_US + number * 900, 0)
    chance.shuffle(spans)
    return spans, truth


def otlp(spans, spell=str):
    def hexadecimal(number):
        return spell(f"{number:016x}") if number else ""

    def batch(span):
        name = {"value": {"stringValue": span["service"]}, "key": "service.name"}
        written = {
            "traceId": spell(span["trace"]),
            "spanId": hexadecimal(span["id"]),
            "parentSpanId": hexadecimal(span["parent"]),
            "name": span["name"],
            "startTimeUnixNano": str(span["start"] * 1000),
            "endTimeUnixNano": span["end"] * 1000,
            "events": [{"name": "other", "timeUnixNano": "5"}],
            "links": [{"traceId": "ff", "spanId": "ff"}],
        }
        return {"scopeSpans": [{"spans": [written]}], "resource": {"attributes": [name]}}

    return "".join(json.dumps({"resourceSpans": [batch(span)]}) + "\n" for span in spans)


def jaeger(spans):
    data = {}
    for span in spans:
        trace = data.setdefault(span["trace"], {"spans": [], "processes": {}})
        keys = {process["serviceName"]: key for key, process in trace["processes"].items()}
        key = keys.get(span["service"], f"p{len(keys)}")
        trace["processes"][key] = {"serviceName": span["service"]}
        reference = {"refType": span.get("how", "CHILD_OF"), "spanID": f"{span['parent']:x}"}
        trace["spans"].append(
            {
                "traceID": span["trace"],
                "spanID": f"{span['id']:x}",
                "operationName": span["name"],
                "references": [reference] * bool(span["parent"]),
                "startTime": span["start"],
                "duration": span["end"] - span["start"],
                "processID": key,
            }
        )
    return json.dumps({"data": list(data.values())}, indent=1)


def zipkin(spans):
    return json.dumps(
        [
            {
                "traceId": span["trace"],
                "id": f"{span['id']:016x}",
                "name": span["name"],
                "timestamp": span["start"],
                "duration": span["end"] - span["start"],
                "localEndpoint": {"serviceName": span["service"]},
                "remoteEndpoint": {"serviceName": "remote"},
                "shared": span.get("shared", False),
            }
            | ({"parentId": f"{span['parent']:016x}"} if span["parent"] else {})
            for span in spans
        ]
    )


WRITERS = {
    "otlp": otlp,
    "base64": lambda spans: otlp(
        spans, lambda text: base64.b64encode(bytes.fromhex(text)).decode()
    ),
    "sent twice": lambda spans: otlp(spans + spans[:30]),
    "jaeger": jaeger,
    "zipkin": zipkin,
}


def own_times(journey):
    own = Counter()
    for hop in journey["hops"]:
        for cause in hop["causes"]:
            own[cause["cause"]] += cause["ns"] // 1000
    return own


@pytest.fixture
def paths(journeys, tmp_path):
    def paths(text):
        (tmp_path / "spans.json").write_text(text)
        return {each["id"]: own_times(each) for each in journeys(tmp_path / "spans.json")}

    return paths


@pytest.mark.parametrize("dialect", WRITERS)
def test_each_hop_is_the_own_time_of_a_span_on_the_path(paths, dialect):
    spans, truth = traces(25)
    assert paths(WRITERS[dialect](spans)) == truth


def span(name, number, parent, start, end, **more):
    times = {"start": EPOCH_US + start, "end": EPOCH_US + end}
    return (
        {"trace": "a", "id": number, "parent": parent, "service": "s", "name": name} | times | more
    )


@pytest.mark.parametrize(
    ("write", "spans", "own"),
    [
        # Work that was set off and outlasts its parent is not what the root waited for.
        (
            otlp,
            [span("a", 1, 0, 0, 100), span("b", 2, 1, 10, 30), span("c", 3, 2, 20, 90)],
            {"a": 80, "b": 20},
        ),
        # Unless the trace ends with it.
        (otlp, [span("a", 1, 0, 0, 30), span("b", 2, 1, 20, 90)], {"a": 20, "b": 70}),
        (jaeger, [span("a", 1, 0, 0, 50), span("b", 2, 1, 20, 40, how="FOLLOWS_FROM")], {"a": 50}),
        (
            zipkin,
            [span("a", 1, 0, 0, 50), span("b", 1, 0, 5, 45, shared=True), span("c", 2, 1, 10, 20)],
            {"a": 10, "b": 30, "c": 10},
        ),
        (zipkin, [span("a", 1, 2, 0, 50), span("b", 2, 1, 0, 50)], None),
    ],
)
def test_odd_families(paths, write, spans, own):
    found = paths(write(spans))["a"]
    assert sum(found.values()) == max(s["end"] for s in spans) - EPOCH_US
    assert own is None or found == {f"s: {name}": time for name, time in own.items()}


def test_crisps_published_path(journeys, data):
    (journey,) = journeys(data / "spans" / "jaeger-crisp-16.json")
    own = {name.split()[1]: time for name, time in own_times(journey).items()}
    assert own == {"O1": 50, "O2": 10, "O4": 10, "O5": 10, "O6": 20, "O7": 10}


@pytest.mark.parametrize(
    ("name", "count", "spans", "slowest", "total_ns"),
    [
        ("otlp-collector-lines.jsonl", 23, 156, "0b8b8cc0986cfeb1fb03da9242d3c688", 1_158_371_209),
        ("otlp-tempo-bookinfo.json", 1, 8, "3ba55609c3cde49649cd77d1f9dcd936", 11_932_000),
        ("jaeger-hotrod.json", 1, 51, "18231c31672495c6", 1_811_018_000),
        ("zipkin-yelp.json", 1, 16, "a03ee8fff1dcd9b9", 131_848_000),
    ],
)
def test_public_traces(journeys, info, data, name, count, spans, slowest, total_ns):
    found = {each["id"]: each["total_ns"] for each in journeys(data / "spans" / name)}
    assert (len(found), found[slowest], max(found.values())) == (count, total_ns, total_ns)
    described = info(data / "spans" / name)
    assert (described["spans_read"], described["warnings"]) == (str(spans), "")


@pytest.mark.parametrize("skew", [-300, -8, 8, 300])
def test_a_servers_clock_does_not_change_the_trace(paths, skew):
    server = span("b", 1, 0, 5 + skew, 45 + skew, shared=True, service="t")
    query = span("c", 2, 1, 10 + skew, 20 + skew, service="t")
    found = paths(zipkin([span("a", 1, 0, 0, 50), server, query]))["a"]
    assert found == {"s: a": 10, "t: b": 30, "t: c": 10}


@pytest.mark.parametrize(
    ("lacks", "change", "incomplete", "ambiguous"),
    [
        ((0, "duration"), {}, 1, False),
        ((1, "duration"), {}, 0, True),
        ((1, "timestamp"), {}, 0, True),
        ((1, "duration"), {"kind": "PRODUCER"}, 0, False),
        ((2, "duration"), {}, 0, False),  # the root, sent once more
    ],
)
def test_a_span_without_its_time(whylate, tmp_path, lacks, change, incomplete, ambiguous):
    root, other = span("a", 1, 0, 0, 50), span("a", 1, 0, 100, 150, trace="b")
    spans = json.loads(zipkin([root, span("b", 2, 1, 10, 40), *[root] * (lacks[0] == 2), other]))
    del spans[lacks[0]][lacks[1]]
    spans[lacks[0]] |= change
    (tmp_path / "spans.json").write_text(json.dumps(spans))
    summary = whylate.json("summary", tmp_path / "spans.json")
    assert (summary["complete"], summary["incomplete"]) == (2 - incomplete, incomplete)
    assert summary["total"]["min_ns"] == 50_000
    assert any("ambiguous" in doubt["finding"] for doubt in summary["doubts"]) == ambiguous
