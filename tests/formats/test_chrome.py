"""Chrome trace JSON, against what Python's own JSON reader finds in the same files."""

import json

import pytest
from foreign_traces import write_chrome

pytestmark = pytest.mark.sanitized


def event(phase, time, name="job", tid=1, **more):
    return {"ph": phase, "ts": time, "name": name, "cat": "c", "pid": 1, "tid": tid} | more


def flows(count):
    return [event(phase, 10 * n + n * (phase == "f"), id=n) for n in range(count) for phase in "sf"]


def totals(messages):
    return sorted((message["id"], message["total_ns"]) for message in messages)


def stages(message):
    return [message["hops"][0]["from"]] + [hop["to"] for hop in message["hops"]]


@pytest.fixture
def trace(tmp_path):
    def write(content):
        (tmp_path / "trace").write_text(
            content if isinstance(content, str) else json.dumps(content)
        )
        return tmp_path / "trace"

    return write


def test_kineto_flows(data, journeys, counts, info):
    path = data / "chrome/kineto_alexnet.json"
    events = json.loads(path.read_text())["traceEvents"]
    starts = {event["id"]: event["ts"] for event in events if event["ph"] == "s"}
    expected = [
        (str(event["id"]), 1000 * (event["ts"] - starts[event["id"]]))
        for event in events
        if event["ph"] == "f" and event["id"] in starts
    ]
    assert totals(journeys(path)) == sorted(expected)
    assert counts(path) == (139, 0, 16)
    assert journeys(path)[0]["verdict"]["cause"] == "launch"
    assert info(path)["flow_events_unmatched"] == "206"


def test_reused_ids_agree_with_the_queue_times_that_chrome_noted(data, journeys, counts):
    path = data / "chrome/flow.json"
    noted = {}
    for event in json.loads(path.read_text())["traceEvents"]:
        if event["ph"] == "f":
            noted.setdefault(event["id"], []).append(event["args"]["queue_duration"])
    assert sum(counts(path)) == 866
    trusted = [message for message in journeys(path) if not message["flags"]]
    wrong = [
        message
        for message in trusted
        if all(abs(message["total_ns"] / 1e6 - time) > 1.5 for time in noted[message["id"]])
    ]
    assert len(trusted) > 400
    assert not wrong
    longest_ms = max(max(times) for times in noted.values())
    assert abs(journeys(path)[0]["total_ns"] / 1e6 - longest_ms) < 1.5


def test_a_trace_that_is_sorted_in_a_temporary_file(tmp_path, whylate):
    path = tmp_path / "trace"
    count = write_chrome(path, 120_000)
    summary = whylate.json("summary", path)
    assert (summary["messages"], summary["complete"]) == (count, count)
    assert summary["total"]["max_ns"] == 7000
    refusal = whylate("info", path, status=2, env={"TMPDIR": str(tmp_path / "absent")})
    assert "set TMPDIR" in refusal.stderr


def test_small_samples(data, journeys, counts):
    simple = journeys(data / "chrome/flow_simple.json")
    assert totals(simple) == [("8780d402", 328_000), ("8780d403", 1_000_000)]
    assert stages(simple[1]) == ["IPC start", "IPC step", "IPC finish"]

    legacy = data / "chrome/async_begin_end.json"
    microseconds = [("1", 200), ("1", 200), ("1a", 850), ("2", 200), ("2", 200), ("2a", 500)]
    assert totals(journeys(legacy)) == [(id, 1000 * time) for id, time in microseconds]
    assert counts(legacy) == (6, 0, 1)
    assert stages(journeys(legacy)[1]) == ["A begin", "A X", "A Y", "A end"]

    nested = journeys(data / "chrome/nestable_async.json")
    assert totals(nested) == [("0x313", 90_000), ("0x314", 90_000)]
    assert sorted(len(message["hops"]) for message in nested) == [8, 9]


def test_epoch_times_keep_every_nanosecond(trace, records):
    text = '[{"ph":"i","name":"a","ts":1695835542514261.123},{"ph":"i","name":"b","ts":"1.5e3"}]'
    assert [row["time_ns"] for row in records(trace(text))] == [1_500_000, 1695835542514261123]


def test_ids_keep_to_their_category_process_and_scope(trace, journeys):
    events = [
        event("b", 0, id2={"local": "0x1"}),
        event("b", 1, id2={"local": "0x1"}, pid=2),
        event("b", 2, id=7, cat="other"),
        event("b", 3, id=7),
        event("b", 4, id=7, scope="net"),
        event("e", 10, id2={"local": "0x1"}),
        event("e", 21, id2={"local": "0x1"}, pid=2),
        event("e", 32, id=7, cat="other"),
        event("e", 43, id2={"global": 7}, pid=3),
        event("e", 54, id=7, scope="net"),
    ]
    times = [message["total_ns"] for message in journeys(trace(events))]
    assert times == [50_000, 40_000, 30_000, 20_000, 10_000]


def test_a_finish_written_before_its_start_at_one_instant(trace, counts):
    assert counts(trace([event("f", 5, tid=1, id=1), event("s", 5, tid=2, id=1)])) == (1, 0, 0)


def test_an_id_that_starts_again_puts_both_messages_in_doubt(trace, whylate):
    path = trace([event("s", 1, id=1), event("s", 5, id=1), event("f", 7, id=1)])
    messages = whylate.json("explain", path, "--id", 1)["messages"]
    assert [(message["status"], message["flags"], message["total_ns"]) for message in messages] == [
        ("incomplete", ["ambiguous"], 0),
        ("complete", ["ambiguous"], 2000),
    ]


def test_a_flow_from_one_file_to_another(tmp_path, counts):
    for phase in "sf":
        events = [item for item in flows(5) if item["ph"] == phase]
        (tmp_path / phase).write_text(json.dumps(events))
    assert counts(tmp_path / "s", tmp_path / "f") == (5, 0, 0)


def test_launches_of_two_ranks_stay_apart(data, trace, counts):
    path = data / "chrome/kineto_alexnet.json"
    assert counts(path, trace(path.read_text())) == (2 * 139, 0, 2 * 16)


def test_a_lost_end_hides_no_later_use_of_the_id(trace, counts, journeys):
    events = [event(phase, 10 * n + n * (phase == "e"), id=1) for n in range(5) for phase in "be"]
    del events[3]
    assert counts(trace(events)) == (4, 0, 1)
    assert [message["total_ns"] for message in journeys(trace(events))] == [4000, 3000, 2000, 0]


def test_names_part_flows_unless_they_differ_by_stage(trace, journeys):
    events = [event("s", 1, "a", id=1), event("s", 2, "b", id=1), event("f", 4, "b", id=1)]
    events += [event("f", 9, "a", id=1), event("s", 1, "send", id=2), event("f", 6, "take", id=2)]
    found = [(message["total_ns"], message["flags"]) for message in journeys(trace(events))]
    assert found == [(8000, []), (5000, ["ambiguous"]), (2000, [])]


def test_an_event_on_each_line(trace, info):
    described = info(trace("".join(json.dumps(item) + "\n" for item in flows(3))))
    assert (described["flows_matched"], described["warnings"]) == ("3", "")


def test_flows_that_slices_carry(trace, journeys):
    events = [
        event("X", 0, "post", dur=2, bind_id="0x9", flow_out=True),
        event("X", 5, "route", 2, dur=2, bind_id="0x9", flow_in=True, flow_out=True),
        event("X", 9, "run", 3, dur=2, bind_id="0x9", flow_in=True, flow_out=False),
    ]
    assert stages(journeys(trace(events))[0]) == ["post start", "route step", "run finish"]


def test_a_busy_receiver_is_the_cause(trace, journeys, records):
    events = [
        event("X", 0, "earlier", 2, dur=30),
        event("X", 5, "inner", 2, dur=20),
        event("s", 10, id=1),
        event("B", 40, "another", 2),
        event("E", 90, "another", 2),
        event("f", 100, tid=2, id=1),
        event("X", 101, "handler", 2, dur=9),
    ]
    causes = journeys(trace(events))[0]["hops"][0]["causes"]
    assert {cause["cause"]: cause["ns"] for cause in causes} == {
        "queued": 70_000,
        "unknown": 20_000,
    }
    assert records(trace(events), "--events", "job finish")[0]["slice"] == "handler"


def test_slices_as_messages(trace, journeys, whylate):
    events = []
    for frame in range(5):
        at, extra = 100 * frame, 30 * (frame == 3)
        events += [event("B", at, "frame"), event("X", at + 1, "layout", dur=10)]
        events += [event("X", at + 11, "paint", dur=5 + extra), event("X", at + 12, "deep", dur=1)]
        events += [event("E", at + 20 + extra, "")]
    worst = journeys(trace(events), "--slice", "fr*")[0]
    assert (worst["id"], worst["total_ns"], len(worst["hops"])) == ("4", 50_000, 5)
    assert (worst["verdict"]["to"], worst["verdict"]["excess_ns"]) == ("/paint end", 30_000)
    assert "no slice" in whylate("info", trace(events), "--slice", "nope", status=2).stderr


@pytest.mark.parametrize("ending", ["", ",", ",\n", "]", ",]", ",{}]"])
def test_an_array_needs_no_closing_bracket(ending, trace, info):
    described = info(trace(json.dumps(flows(3)).removesuffix("]") + ending))
    assert (described["flows_matched"], described["warnings"]) == ("3", "")


def test_every_cut_keeps_the_whole_events_before_it(trace, info):
    text = json.dumps({"traceEvents": flows(2)})
    for cut in range(text.index("}") + 1, len(text) - 2, 9):
        described = info(trace(text[:cut]))
        assert described["records"] == text[:cut].count("}")
        assert "cut short" in described["warnings"]


@pytest.mark.parametrize(
    "damage",
    [
        '{"ph": "i", "ts": 1, "args": {"loss": nan, "list": [{"a": 1}, {"b": 2}]}},',
        '{"ph": "i", "name": "torn',
        '{"ph": "i", "ts": -4},',
        '{"ph": "s", "ts": 4},',
        '{"ph": "i", "ts": 1',
    ],
)
def test_damage_in_the_middle_is_located_and_the_rest_is_used(damage, trace, info):
    lines = [json.dumps(item) + "," for item in flows(4)]
    lines.insert(3, damage)
    text = '{"traceEvents": [\n' + "\n".join(lines).rstrip(",") + '], "otherData": {"a": {}}}'
    described = info(trace(text))
    assert (described["flows_matched"], described["events_skipped"]) == ("4", "1")
    assert "line 5," in described["warnings"] or "line 6, column 1 " in described["warnings"]


def test_events_may_follow_long_members(trace, counts):
    assert counts(trace({"system": "x" * 70_000, "traceEvents": flows(2)})) == (2, 0, 0)


@pytest.mark.parametrize("wrapper", ["// saved\n{}", "# saved\n{}", "```json\n{}\n```\n"])
@pytest.mark.parametrize("content", [flows(2), {"traceEvents": flows(2), "more": {}}])
def test_a_line_before_the_json(wrapper, content, trace, info):
    assert info(trace(wrapper.format(json.dumps(content))))["flows_matched"] == "2"


def test_names_that_never_repeat(trace, info):
    described = info(trace([event("i", n, f"name {n}") for n in range(20_100)]))
    assert (described["records"], len(described["events"])) == (20_100, 20_001)


def test_other_json_is_refused(trace, whylate):
    assert "no records" in whylate("info", trace({"a": [1, 2]}), status=2).stderr


def test_each_slice_that_takes_in_a_bound_flow_has_a_flow(trace, journeys):
    bound = {"dur": 5, "bind_id": "0x1"}
    events = [event("X", 10, "send", flow_out=True, **bound)]
    events += [event("X", time, "take", time, flow_in=True, **bound) for time in (20, 50, 90)]
    messages = journeys(trace(events))
    assert totals(messages) == [("0x1", 10_000), ("0x1", 40_000), ("0x1", 80_000)]
    assert not any(message["flags"] for message in messages)


def test_an_id_may_be_decimal_at_one_end_and_hexadecimal_at_the_other(trace, journeys):
    events = [event("s", 1, id=26), event("f", 4, id="0x1a")]
    events += [event("b", 5, id="0x1B"), event("e", 12, id=27)]
    assert totals(journeys(trace(events))) == [("0x1B", 7000), ("26", 3000)]


def test_arguments_that_are_not_numbers_lose_no_event(trace, journeys, records):
    odd = [float("nan"), float("inf"), -float("inf")] * 2000
    events = [event("X", 9 * n, dur=5, args={"x": x, "y": "NaN"}) for n, x in enumerate(odd)]
    path = trace(events)
    assert len(journeys(path, "--slice", "job")) == 6000
    assert records(path)[0]["y"] == "NaN"


def test_the_gpus_copy_of_a_step_is_no_step(trace, journeys):
    steps = [event("X", 100 * n, f"Step#{n}", dur=50 + n) for n in range(3)]
    copies = [step | {"cat": "gpu_user_annotation", "pid": 0, "dur": 90} for step in steps]
    found = journeys(trace(steps + copies), "--slice", "Step#*")
    assert totals(found) == [("1", 50_000), ("2", 51_000), ("3", 52_000)]
    assert (found[0]["id"], found[0]["hops"][0]["from"]) == ("3", "Step#* begin")
    assert len(journeys(trace(copies), "--slice", "Step#*")) == 3


@pytest.mark.parametrize(
    ("name", "times"), [("rocm", [9_288_291, 49_073]), ("cpu-only", [210_109_162])]
)
def test_pytorch_steps(data, journeys, name, times):
    steps = journeys(data / f"chrome/kineto-{name}.json.gz", "--slice", "ProfilerStep#*")
    assert sorted((step["total_ns"] for step in steps), reverse=True) == times


def test_a_trace_without_messages_says_what_to_try(trace, whylate, journeys):
    path = trace([event("X", 100 * n, f"Step#{n}", dur=50) for n in range(3)])
    assert "--slice 'Step#*'" in whylate("summary", path).stdout
    assert len(journeys(path, "--slice", "Step#*")) == 3
    assert "has no events" in whylate("info", trace({"traceEvents": []}), status=2).stderr
