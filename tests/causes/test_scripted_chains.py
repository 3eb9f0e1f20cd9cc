"""The rules of chains, on evidence with exact times. It is written as an exported table."""

import collections
import csv
import itertools
import re

import pytest

pytestmark = pytest.mark.sanitized

MS = 1_000_000
TIDS = {"a": 11, "b": 12, "c": 13, "d": 14}
COLUMNS = (
    "time_ns event kind id role process pid tid ordinal space state cpu page_faults preempted_by"
)
COLUMNS += " other_tid since_ns span_ns task function call on stack child"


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


def save(folder, rows, since_ms=-1):
    """All threads run from before time 0."""
    rows = [*(state(since_ms, thread, "running") for thread in TIDS), *rows]
    with (folder / "records.csv").open("w") as file:
        writer = csv.DictWriter(file, COLUMNS.split())
        writer.writeheader()
        ordinals = collections.defaultdict(itertools.count)
        for row in sorted(rows, key=lambda row: row["time_ns"]):
            ordinal = next(ordinals[row["role"]])
            writer.writerow({"process": "server", "pid": 10, "ordinal": ordinal} | row)
    return folder / "records.csv"


@pytest.fixture
def chain(whylate, tmp_path):
    """(role, cause, function) of each step for message 1."""

    def explain(rows, since_ms=-1):
        save(tmp_path, rows, since_ms)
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


CONDITION = "a condition variable (done)"
IDLE_UNTIL_80 = blocked(0, 80, "c", call="read", on="pipe:[7]", function="serve")


@pytest.mark.parametrize(
    ("on", "last_waker", "root"),
    [
        (CONDITION, samples("c", "fill", 2, 98), ("c", "running", "fill")),
        (CONDITION, blocked(0, 98, "c", call="fsync", function="save"), ("c", "blocked", "save")),
        (CONDITION, IDLE_UNTIL_80, ("b", "running", "other")),
        (CONDITION, blocked(0, 80, "c"), ("b", "running", "other")),
        ("a semaphore at 0x10", samples("c", "fill", 2, 98), ("b", "running", "other")),
    ],
)
def test_a_condition_that_woke_in_vain_counts_towards_its_last_waker(chain, on, last_waker, root):
    rows = samples("b", "other", 2, 98) + last_waker
    for start_ms, waker in zip(range(0, 100, 20), "bbbbc", strict=True):
        rows += blocked(start_ms + 0.1, start_ms + 19.9, "a", call="futex", on=on, function="f")
        rows.append(seen(start_ms + 19.8, waker, "waking", other_tid=11))
    assert chain(HOP + rows) == [("a", "blocked", "f"), root]


@pytest.mark.parametrize("order", ["bcd", "dbc", "dcb", "cdbcd"])
def test_turns_count_once_in_whatever_order_they_were_stored(whylate, tmp_path, order):
    turns = {"b": (0, 50), "c": (50, 30), "d": (80, 20)}
    rows = [state(0, "a", "preempted"), state(100, "a", "running")]
    for task in order:
        since_ms, ms = turns[task]
        rows.append(seen(100, task, "turn", cpu=0, since_ns=at(since_ms), span_ns=ms * MS))
    (message,) = whylate.json("explain", save(tmp_path, HOP + rows), "--id", 1)["messages"]
    shares = [(task["name"], task["share"]) for task in message["verdict"]["root"]["tasks"]]
    assert shares == [("b", 0.5), ("c", 0.3), ("d", 0.2)]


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
        (29, {"call": "futex", "on": "A", "function": "g"}, "89 ms, 60 ms of it waiting for B, in"),
        (29, {"call": "futex", "on": "A", "function": "f"}, "89 ms, waiting for B and 1 other, in"),
        (29, {}, "89 ms, at least 60 ms of it waiting for B, in f."),
        (29, {"call": "futex", "on": "B", "function": "f"}, "89 ms, waiting for B, in f."),
        (2, {"call": "futex", "on": "A", "function": "f"}, "62 ms, waiting for B, in f."),
    ],
)
def test_a_wait_is_given_only_its_own_time(chain, words, first_ms, first, sentence):
    rows = blocked(1, 1 + first_ms, "a", **first)
    chain(HOP + rows + blocked(39, 99, "a", call="futex", on="B", function="f"))
    assert f"blocked for {sentence}" in words()


def sleep(start_ms, end_ms, thread, function):
    return blocked(start_ms, end_ms, thread, call="nanosleep", function=function)


def lock(start_ms, end_ms, thread, holder, name="A"):
    wait = {"call": "futex", "on": name, "other_tid": TIDS[holder], "function": "f"}
    return blocked(start_ms, end_ms, thread, **wait)


@pytest.mark.parametrize(
    ("seen_ms", "other_ms", "function"), [(25, 0, None), (50, 0, "f"), (45, 10, None)]
)
def test_blocks_that_were_missed_may_all_be_one_wait(chain, seen_ms, other_ms, function):
    rows = [row for ms in range(0, 44, 11) for row in blocked(ms + 0.1, ms + 10.1, "a")]
    rows += sleep(44, 44 + seen_ms, "a", "f")
    rows += sleep(89.5, 89.5 + other_ms, "a", "g") if other_ms else []
    assert chain(HOP + rows) == [("a", "blocked", function)]


def test_a_function_counts_with_all_its_locks(chain, words):
    rows = sleep(1, 26, "a", "innocent") + samples("b", "rehash", 30, 99)
    for shard, ms in enumerate(range(30, 90, 16)):
        rows += lock(ms, ms + 15, "a", "b", f"shard{shard}")
    assert chain(HOP + rows) == [("a", "blocked", "f"), ("b", "running", "rehash")]
    assert "85 ms, 60 ms of it waiting for shard0 and 3 others, in f." in words()


def test_holders_that_did_the_same_count_together(chain):
    rows = lock(0.1, 40, "a", "b") + lock(40.1, 71, "a", "c") + lock(71.1, 99, "a", "d")
    rows += samples("b", "once", 1, 40) + samples("c", "twice", 41, 71)
    rows += samples("d", "twice", 72, 99)
    assert chain(HOP + rows)[1:] == [("c", "running", "twice")]


def test_what_a_holder_did_between_two_holdings_does_not_count(chain):
    rows = lock(0.1, 20, "a", "b") + lock(80, 99.9, "a", "b")
    rows += sleep(20.1, 45, "a", "g") + sleep(45.1, 79.9, "a", "h")
    rows += samples("b", "held", 1, 20) + sleep(20.1, 79, "b", "idle")
    rows += samples("b", "held", 81, 99)
    assert chain(HOP + rows)[1:] == [("b", "running", "held")]


def unsampled(thread, times_ms):
    return [seen(ms, thread, "running", span_ns=MS, call="unsampled") for ms in times_ms]


def test_the_code_around_a_long_system_call_is_not_named_for_it(chain, words):
    rows = unsampled("a", range(2, 80)) + samples("a", "after", 80, 99)
    assert chain(HOP + rows) == [("a", "running", None)]
    assert "the kernel gave no sample of that time" in words()


def test_a_loop_of_short_system_calls_is(chain):
    rows = unsampled("a", [ms + 0.5 for ms in range(2, 70)]) + samples("a", "after", 71, 99)
    rows += [seen(ms, "a", "running", span_ns=MS // 4, function="copy") for ms in range(2, 70, 2)]
    assert chain(HOP + rows) == [("a", "running", "copy")]


def on_time(path, since_ms=1000):
    """Sixty messages that take the path: (ms, thread, stage) for each stamp."""
    return [
        stamp(since_ms + 50 * number + ms, thread, stage, 5000 + number)
        for number in range(60)
        for ms, thread, stage in path
    ]


@pytest.mark.parametrize(("query_ms", "is_in_doubt"), [(20, True), (80, False)])
def test_a_wait_that_is_no_longer_than_usual_is_doubted(chain, words, query_ms, is_in_doubt):
    rows = blocked(0.1, 10, "a") + sleep(10.1, 10.1 + query_ms, "a", "query")
    rows += [stamp(0, "a", "begin"), stamp(10.2 + query_ms, "a", "end")]
    assert chain(rows + on_time([(0, "a", "begin"), (20, "a", "end")]))[0][2] == "query"
    assert ("it may be the usual work" in words()) == is_in_doubt


@pytest.fixture
def lateness(whylate, tmp_path):
    """Milliseconds by root, in summary and in the folded stacks alike."""

    def rank(rows):
        path = save(tmp_path, rows)
        summary = whylate.json("summary", path)
        ranked = summary["roots"]
        total_ns = sum(each["lateness_ns"] for each in summary["incidents"])
        assert sum(each["lateness_ns"] for each in ranked) == total_ns
        whylate("export", path, "-o", tmp_path / "roots.folded")
        lines = (tmp_path / "roots.folded").read_text().splitlines()
        assert sum(int(line.split()[-1]) for line in lines) == pytest.approx(total_ns / 1000, 1e-3)
        return {
            (root["role"], root["cause"], root["function"]): each["lateness_ns"] / MS
            for each in ranked
            if (root := each["root"])
        }

    return rank


QUICK = on_time([(0, "a", "begin"), (0.01, "a", "end")])


def about(milliseconds, tolerance=0.03):
    return pytest.approx(milliseconds, rel=tolerance)


def test_each_wait_and_each_piece_of_work_in_a_hop_has_its_part(lateness):
    rows = sleep(0, 50, "a", "f") + samples("a", "g", 51, 71) + sleep(70, 100, "a", "h")
    assert lateness(HOP + rows + QUICK) == about(
        {("a", "blocked", "f"): 50, ("a", "running", "g"): 20, ("a", "blocked", "h"): 30}
    )


def test_work_with_many_helpers_is_one_root(lateness):
    helpers = itertools.cycle(["scan", "next", "scan", "match", "hash", "scan", "next"])
    rows = [row for ms in range(1, 70) for row in samples("a", next(helpers), ms, ms + 1)]
    assert lateness(HOP + rows + samples("a", "flush", 70, 100) + QUICK) == about(
        {("a", "running", "scan"): 70, ("a", "running", "flush"): 30}
    )


def test_so_has_each_slow_hop(lateness):
    rows = [*HOP, stamp(60, "a", "middle"), *sleep(0, 60, "a", "f"), *samples("a", "g", 61, 99)]
    rows += on_time([(0, "a", "begin"), (0.01, "a", "middle"), (0.02, "a", "end")])
    assert lateness(rows) == about({("a", "blocked", "f"): 60, ("a", "running", "g"): 40})


def test_so_has_each_holder_and_whoever_that_waited_for(lateness):
    rows = lock(0, 70, "a", "b") + lock(70.01, 100, "a", "c") + sleep(70, 100, "c", "nap")
    rows += samples("b", "sort", 1, 31) + lock(30, 70, "b", "d", "B") + samples("d", "scan", 31, 70)
    assert lateness(HOP + rows + QUICK) == about(
        {("b", "running", "sort"): 30, ("d", "running", "scan"): 40, ("c", "blocked", "nap"): 30}
    )


def test_the_usual_work_of_a_hop_has_no_part(lateness):
    rows = samples("a", "usual", 1, 40) + sleep(40, 100, "a", "f")
    rows += on_time([(0, "a", "begin"), (40, "a", "end")])
    assert lateness(HOP + rows) == about({("a", "blocked", "f"): 60})


@pytest.mark.parametrize(("period_ms", "tolerance"), [(5, 0.03), (0.25, 0.15)])
def test_two_stalls_in_one_backlog_each_have_what_was_waited_for_them(
    lateness, period_ms, tolerance
):
    """The second is too short to take the blame for the backlog. Many messages are sampled."""
    stalls = {0: ("f", 100), 1: ("g", 20)}
    rows, free_ms, intervals, truth = [], 0, {}, collections.Counter()
    for number in range(round(1000 / period_ms)):
        sent_ms = number * period_ms
        start_ms = max(sent_ms + 0.001, free_ms + 0.001)
        function, stall_ms = stalls.get(number, (None, 0))
        free_ms = start_ms + stall_ms + 0.002
        rows += [stamp(sent_ms, "b", "send", number), stamp(start_ms, "a", "receive", number)]
        rows.append(stamp(free_ms, "a", "done", number))
        if function:
            rows += sleep(start_ms + 0.001, free_ms - 0.001, "a", function)
            intervals[function] = (start_ms, free_ms)
        for function, (since_ms, until_ms) in intervals.items():
            truth["a", "blocked", function] += max(until_ms - max(since_ms, sent_ms), 0)
    assert lateness(rows) == about(dict(truth), tolerance)


def link(ms, thread, parent, child):
    return stamp(ms, thread, "link", parent) | {"kind": "link", "child": child}


def holder_on_a_branch(branch):
    """Message 1 waits for a lock that b holds for a branch of message 5, linked long before."""
    rows = [stamp(-900, "c", "begin", 5), link(-899, "c", 5, branch)]
    rows += [stamp(-1, "b", "got", branch), stamp(99, "b", "stored", branch)]
    rows += blocked(1, 99, "a", call="futex", on="store", other_tid=12, function="f")
    return rows + samples("b", "compact", 2, 97)


@pytest.mark.parametrize(
    "others",
    [
        HOP,
        [*HOP, stamp(200, "d", "begin", 7), stamp(201, "d", "end", 7)],
        [*HOP, link(100.1, "a", 1, 7), stamp(100.2, "d", "got", 7), stamp(100.3, "d", "stored", 7)],
    ],
    ids=["only a branch's id", "another message's too", "a branch's of the waiter too"],
)
def test_a_holder_that_serves_a_branch_serves_its_message(whylate, tmp_path, others):
    table = save(tmp_path, holder_on_a_branch(7) + others, since_ms=-901)
    (message,) = whylate.json("explain", table, "--id", 1)["messages"]
    assert [(step["role"], step["id"]) for step in message["verdict"]["chain"]] == [
        ("a", "1"),
        ("b", "5"),
    ]
    text = whylate("explain", table, "--id", 1).stdout
    assert "b held it while it served message 5," in text and "└ b, on message 5 " in text
    assert text.endswith(f"Next: whylate explain {table} --id 5\n")
    whylate("report", table, "--id", 1, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    (target,) = set(re.findall(r'served <a href="#(m\d+)">message 5<', page))
    assert re.search(f'<details id="{target}"[^>]* data-id="5"', page)


def test_an_incident_does_not_begin_with_a_later_victim(whylate, tmp_path):
    """Message 5 has the lock from 0 ms. Message 1 waits from 5 ms, and its stall is longer."""
    rows = [stamp(0, "b", "begin", 5), stamp(100, "b", "end", 5), *blocked(0.1, 20, "b")]
    rows += samples("b", "compact", 21, 99) + [stamp(5, "a", "begin"), stamp(100, "a", "end")]
    rows += blocked(5.1, 99.9, "a", call="futex", on="store", other_tid=12, function="f")
    for number in range(10, 40):
        rows += [
            stamp(100 + number, "c", "begin", number),
            stamp(100.1 + number, "c", "end", number),
        ]
    table = save(tmp_path, rows)
    whylate("report", table, "-o", tmp_path / "page.html")
    page = re.sub("<[^>]*>", "", (tmp_path / "page.html").read_text())
    assert "Its longest stall is in message 1." in page and "began with" not in page
    text = whylate("explain", table).stdout
    assert "Message 5 is the worst of 2 that were late in one incident." in text


def event_loop(last_state):
    """It calls once a millisecond. Message 1's reply comes after the next call's, 2 ms late."""
    rows = []
    for message, ms in [(n + 20, n - 10) for n in range(10)] + [(2, 1)]:
        rows += [stamp(ms, "a", "call", message), stamp(ms + 0.04, "a", "reply", message)]
        rows += blocked(ms + 0.05, ms + 0.99, "a") if ms < 0 else []
    rows += [stamp(0, "a", "call"), *blocked(0.01, 0.99, "a"), stamp(2.2, "a", "reply")]
    return [*rows, state(1.05, "a", last_state), state(2.19, "a", "running")]


@pytest.mark.parametrize("last_state, cause", [("blocked", "awaiting"), ("running", "running")])
def test_a_loop_that_sleeps_as_usual_twice_is_awaiting(chain, last_state, cause):
    assert chain(event_loop(last_state), since_ms=-11) == [("a", cause, None)]


@pytest.mark.parametrize(
    "sight, cause, is_in_doubt",
    [({}, "blocked", True), ({"call": "epoll_wait"}, "awaiting", False)]
    + [({"call": "nanosleep"}, "blocked", False)],
)
def test_a_wait_that_was_not_seen_has_both_readings(whylate, tmp_path, sight, cause, is_in_doubt):
    rows = [stamp(0, "a", "call"), *blocked(0.01, 2.99, "a", **sight), stamp(3, "a", "reply")]
    table = save(tmp_path, rows)
    (step,) = whylate.json("explain", table, "--id", 1)["messages"][0]["verdict"]["chain"]
    assert (step["cause"], step.get("may_be_awaiting", False)) == (cause, is_in_doubt)
    assert ("either stalled, or was free" in whylate("explain", table).stdout) == is_in_doubt


def test_a_minor_cause_is_not_given_for_all_of_a_hop(whylate, tmp_path):
    rows = []
    for message in range(1, 10):
        ms = 20 * message
        rows += [stamp(ms, "a", "begin", message), *blocked(ms, ms + 9, "a")]
        rows += [stamp(ms + (10 if message == 5 else 9.5), "a", "end", message)]
    text = whylate("explain", save(tmp_path, rows), "--id", 5).stdout
    assert re.search(r"9 ms of its 10 ms was blocked\. What grew most.*\n.* running for 1 ms", text)


@pytest.mark.parametrize("pause_ms, steps", [(0.02, 2), (1, 1)])
def test_missed_blocks_of_a_renewed_wait_have_its_holder(chain, pause_ms, steps):
    lock = {"call": "futex", "on": "lock", "other_tid": 12, "function": "f"}
    rows = [stamp(0, "a", "begin"), stamp(100, "a", "end"), seen(50, "b", "running")]
    for ms in range(0, 100, 10):
        rows += blocked(ms + pause_ms, ms + 10, "a", **(lock if ms in (0, 90) else {}))
    expected = [("a", "blocked", "f" if steps == 2 else None), ("b", "running", None)]
    assert chain(rows) == expected[:steps]
