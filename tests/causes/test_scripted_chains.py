"""The rules of chains, on evidence with exact times. It is written as an exported table."""

import collections
import csv
import itertools

import pytest

pytestmark = pytest.mark.sanitized

MS = 1_000_000
TIDS = {"a": 11, "b": 12, "c": 13}
COLUMNS = (
    "time_ns event kind id role process pid tid ordinal space state cpu page_faults preempted_by"
)
COLUMNS += " other_tid since_ns span_ns task function call on stack"


def at(ms):
    return 10**12 + round(ms * MS)


def stamp(ms, thread, stage, message=1):
    return {"time_ns": at(ms), "event": stage, "kind": "stage", "id": message} | {
        "role": thread,
        "tid": TIDS[thread],
    }


def state(ms, thread, name):
    switch = {"time_ns": at(ms), "event": "whylate.switch", "kind": "switch", "id": TIDS[thread]}
    return switch | {"role": "(kernel)", "state": name, "cpu": 0, "page_faults": 0}


def seen(ms, thread, event, **fields):
    note = {"time_ns": at(ms), "event": f"whylate.{event}", "kind": "note", "id": TIDS[thread]}
    fields = ({"stack": fields["function"]} if "function" in fields else {}) | fields
    return note | {"role": "(evidence)", "space": "whylate.thread", "task": thread} | fields


def blocked(start_ms, end_ms, thread, **fields):
    rows = [state(start_ms, thread, "blocked"), state(end_ms, thread, "running")]
    return rows + ([seen(start_ms + 1, thread, "waiting", **fields)] if fields else [])


@pytest.fixture
def chain(whylate, tmp_path):
    """(role, cause, function) of each step for message 1. All threads run from before time 0."""

    def explain(rows, since_ms=-1):
        rows = [*(state(since_ms, thread, "running") for thread in TIDS), *rows]
        with (tmp_path / "records.csv").open("w") as file:
            writer = csv.DictWriter(file, COLUMNS.split())
            writer.writeheader()
            ordinals = collections.defaultdict(itertools.count)
            for row in sorted(rows, key=lambda row: row["time_ns"]):
                ordinal = next(ordinals[row["role"]])
                writer.writerow({"process": "server", "pid": 10, "ordinal": ordinal} | row)
        (message,) = whylate.json("explain", tmp_path / "records.csv", "--id", 1)["messages"]
        return [(s["role"], s["cause"], s["function"]) for s in message["verdict"]["chain"]]

    return explain


HOP = [stamp(0, "a", "begin"), stamp(100, "a", "end")]
HAND_OVER = [stamp(0, "b", "send"), stamp(100, "a", "receive")]
IDLE = blocked(-0.5, 99.99, "a", call="read", on="pipe:[7]", function="serve")


def samples(thread, function, start_ms, end_ms):
    times = range(start_ms, end_ms)
    return [seen(ms, thread, "running", span_ns=MS, function=function) for ms in times]


def test_holders_are_followed_to_the_last(chain):
    rows = blocked(1, 99, "a", call="futex", on="outer", other_tid=12, function="f")
    rows += blocked(0, 98, "b", call="futex", on="inner", other_tid=13, function="g")
    rows += samples("c", "h", 2, 97)
    assert chain(HOP + rows) == [
        ("a", "blocked", "f"),
        ("b", "blocked", "g"),
        ("c", "running", "h"),
    ]


def test_threads_that_wait_for_each_other_end_the_chain(chain):
    rows = blocked(1, 99, "a", call="futex", on="outer", other_tid=12, function="f")
    rows += blocked(0, 98, "b", call="futex", on="inner", other_tid=11, function="g")
    assert chain(HOP + rows) == [("a", "blocked", "f"), ("b", "blocked", "g")]


def test_a_short_wait_that_was_seen_does_not_speak_for_a_long_one_that_was_not(chain):
    rows = blocked(1, 30, "a", call="nanosleep", function="f") + blocked(31, 99, "a")
    assert chain(HOP + rows) == [("a", "blocked", None)]


def test_a_few_samples_do_not_speak_for_a_long_run(chain):
    assert chain(HOP + samples("a", "f", 2, 8)) == [("a", "running", None)]


@pytest.mark.parametrize(("stolen_ms", "cause"), [(70, "stolen"), (20, "running")])
def test_stolen_time_is_the_root_where_it_is_most_of_the_run(chain, stolen_ms, cause):
    theft = seen(99, "a", "stolen", since_ns=at(6), span_ns=stolen_ms * MS)
    assert chain([*HOP, theft]) == [("a", cause, None)]


def test_a_sender_that_stops_as_the_message_arrives_is_the_root(chain):
    rows = samples("b", "compress", 2, 99) + blocked(99.98, 105, "b")
    assert chain(HAND_OVER + IDLE + rows)[1:] == [("b", "running", "compress")]


@pytest.mark.parametrize("sender", [blocked(0.01, 150, "b"), samples("b", "poll", 2, 99)])
def test_a_sender_that_slept_or_polled_all_along_is_not(chain, sender):
    assert chain(HAND_OVER + IDLE + sender) == [("a", "awaiting", "serve")]


def test_a_receiver_that_sleeps_is_the_root_whatever_its_sender_does(chain):
    rows = blocked(-0.5, 99.99, "a", call="nanosleep", function="nap") + blocked(99.98, 105, "b")
    assert chain(HAND_OVER + rows) == [("a", "blocked", "nap")]


def test_timed_waits_count_towards_whoever_ends_the_last(chain):
    rows = samples("c", "fill", 2, 96)
    for start_ms in range(1, 96, 5):
        rows += blocked(start_ms, start_ms + 4.9, "a", call="futex", on="ready", function="f")
    rows.append(seen(95, "c", "waking", other_tid=11))
    assert chain(HOP + rows) == [("a", "blocked", "f"), ("c", "running", "fill")]


def sleeps_from_four_lines(thread):
    """80 ms in all, from 19 ms on. The third is the longest."""
    rows = []
    for line, (start_ms, end_ms) in enumerate([(19, 38), (38.1, 58), (58.1, 80), (80.1, 99.3)]):
        place = {"function": "guilty", "stack": f"main (m.c:{line});guilty"}
        rows += blocked(start_ms, end_ms, thread, call="nanosleep", **place)
    return rows


@pytest.fixture
def words(whylate, tmp_path):
    """What explain says of the rows that `chain` was last given."""
    return lambda: whylate("explain", tmp_path / "records.csv", "--id", 1).stdout


@pytest.mark.parametrize(
    "wait", [{"call": "nanosleep"}, {"call": "futex", "on": "A", "other_tid": 12}]
)
def test_a_wait_is_summed_over_its_callers(chain, words, wait):
    rows = blocked(-7, 18, "a", function="innocent", **wait) + sleeps_from_four_lines("a")
    hop = [stamp(-8, "a", "begin"), stamp(100, "a", "end")]
    assert chain(hop + rows, since_ms=-10) == [("a", "blocked", "guilty")]
    assert "105 ms, 80 ms of it in nanosleep, from guilty.\nCalled from main (m.c:2)." in words()


def test_so_is_a_holders_wait(chain):
    rows = blocked(-7, 99.5, "a", call="futex", on="A", other_tid=12, function="f")
    rows += blocked(-7, 18, "b", call="nanosleep", function="innocent")
    rows += sleeps_from_four_lines("b")
    hop = [stamp(-8, "a", "begin"), stamp(100, "a", "end")]
    assert chain(hop + rows, since_ms=-10) == [("a", "blocked", "f"), ("b", "blocked", "guilty")]


@pytest.mark.parametrize(
    ("every", "function"), [(1, "guilty"), (15, "guilty"), (40, None), (99, None)]
)
def test_short_waits_are_summed_however_few_were_seen(chain, words, every, function):
    rows = blocked(0.1, 30, "a", call="nanosleep", function="innocent")
    for ms in range(31, 99):
        place = {"function": "guilty", "stack": f"guilty (m.c:{ms % 4})"}
        rows += blocked(ms, ms + 0.9, "a")
        if ms % every == 0:
            rows.append(seen(ms + 0.5, "a", "waiting", span_ns=MS, call="nanosleep", **place))
    assert chain(HOP + rows) == [("a", "blocked", function)]
    assert ("91.1 ms, 61.2 ms of it in nanosleep" in words()) == bool(function)


@pytest.mark.parametrize(
    ("first_ms", "first", "sentence"),
    [
        (
            29,
            {"call": "futex", "on": "A", "function": "f"},
            "89 ms, 60 ms of it waiting for B, in f.",
        ),
        (29, {}, "89 ms, at least 60 ms of it waiting for B, in f."),
        (29, {"call": "futex", "on": "B", "function": "f"}, "89 ms, waiting for B, in f."),
        (2, {"call": "futex", "on": "A", "function": "f"}, "62 ms, waiting for B, in f."),
    ],
)
def test_a_wait_is_given_only_its_own_time(chain, words, first_ms, first, sentence):
    rows = blocked(1, 1 + first_ms, "a", **first)
    chain(HOP + rows + blocked(39, 99, "a", call="futex", on="B", function="f"))
    assert f"blocked for {sentence}" in words()
