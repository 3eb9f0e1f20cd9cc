"""The journey rules, one at a time, on runs whose every time is stated."""

import time

import pytest
from script_lines import MS, START, chain, counts, only, path_of, routine, verdict_of

pytestmark = pytest.mark.sanitized


def test_the_verdict_is_the_hop_that_exceeds_typical_not_the_longest(whylate, run):
    lines = routine("abcd", gaps={"b": 500_000})
    lines += chain(99, START + 50 * MS, "abcd", gaps={"b": 500_000, "d": 201_000})
    (worst,) = whylate.json("explain", run(lines))["messages"]
    assert (worst["id"], worst["total_ns"], verdict_of(worst)) == ("99", 702_000, ("c", "d"))
    assert worst["verdict"]["excess_ns"] == 200_000
    assert [hop["typical_ns"] for hop in worst["hops"]] == [500_000, 1000, 1000]


def test_a_missing_last_stamp_is_incomplete_and_never_the_slowest(whylate, run):
    capture = run([*routine("abc"), *chain(50, START, "ab", gaps={"b": 900 * MS})])
    assert counts(whylate.json("summary", capture)) == [21, 20, 0, 1]
    assert whylate.json("explain", capture)["messages"][0]["total_ns"] == 2000
    stuck = only(whylate, capture, 50)
    assert (stuck["status"], stuck["last_stage"]) == ("incomplete", "b")


def test_a_missing_first_stamp_is_incomplete(whylate, run):
    capture = run([*routine("abc"), *chain(50, START, "bc")])
    assert counts(whylate.json("summary", capture)) == [21, 20, 0, 1]


def test_a_stage_after_which_most_messages_vanish_is_no_end(whylate, run):
    lines = [x for i in range(100) for x in chain(i, START + i * MS, "abc"[: 2 + (i % 3 == 0)])]
    assert counts(whylate.json("summary", run(lines))) == [100, 34, 0, 66]


def test_a_drop_has_its_reason_and_last_stage(whylate, run):
    lines = [*routine("abc"), *chain(50, START, "ab"), ("b", START + 5000, "drop", "full", 50)]
    capture = run([*lines, ("a", START + 9000, "drop", "refused", 51)])
    assert counts(whylate.json("summary", capture)) == [22, 20, 2, 0]
    dropped = only(whylate, capture, 50)
    assert [dropped[key] for key in ("status", "drop_reason", "last_stage")] == [
        *("dropped", "full", "b")
    ]
    assert "dropped (full) after b" in whylate("explain", capture, "--id", 50).stdout


def test_a_retry_is_the_verdict_though_no_other_message_has_one(whylate, run):
    lines = [*routine("abc"), *chain(50, START + 30 * MS, "abbbc")]
    lines[-3:] = [(*line[:1], line[1] + 7 * MS, *line[2:]) for line in lines[-3:]]
    retried = only(whylate, run(lines), 50)
    assert (verdict_of(retried), retried["verdict"]["cause"]) == (("b", "b"), "retry")
    assert path_of(retried) == list("abbbc")


@pytest.mark.large
def test_eight_bit_ids_never_join_across_generations(whylate, run):
    lines = []
    for i in range(100_000):
        lines += chain(i % 256, START + i * 1000, "abc", gaps={"b": 90_000, "c": 7000 + i % 5})
    capture = run(lines)
    summary = whylate.json("summary", capture)
    assert counts(summary) == [100_000, 100_000, 0, 0]
    assert (summary["total"]["min_ns"], summary["total"]["max_ns"]) == (97_000, 97_004)
    assert not any(summary["flagged"].values())
    assert len(whylate.json("explain", capture, "--id", 0)["messages"]) == 391


def test_beginning_again_while_open_flags_both(whylate, run):
    lines = [*routine("abc"), *chain(50, START, "ab"), *chain(50, START + MS, "abc")]
    old, new = whylate.json("explain", run(lines), "--id", 50)["messages"]
    assert (old["status"], old["flags"]) == ("incomplete", ["ambiguous"])
    assert (new["status"], new["flags"], new["total_ns"]) == ("complete", ["ambiguous"], 2000)


def test_kinds_of_journey_have_their_own_ends(whylate, run):
    lines = routine("abc")
    lines += [line for i in range(100, 110) for line in chain(i, START + i * MS, "xb")]
    summary = whylate.json("summary", run(lines))
    assert counts(summary) == [30, 30, 0, 0]
    assert sorted(summary["first_stages"]) == ["a", "x"]


def test_equal_ids_in_different_spaces_stay_apart(whylate, run):
    lines = []
    for i in range(20):
        lines += chain(i, START + i * MS, ["up:a", "up:b"], gaps={"up:b": 9000})
        lines += chain(i, START + i * MS + 500, ["down:x", "down:y"])
    summary = whylate.json("summary", run(lines))
    assert counts(summary) == [40, 40, 0, 0]
    assert {(hop["from"], hop["max_ns"]) for hop in summary["hops"]} == {("a", 9000), ("x", 1000)}


def fan_out(id_, start, slow=0, fates=("deliver", "deliver")):
    yield from chain(id_, start, ["make", "emit"], threads={"emit": "make"})
    for branch, fate in enumerate(fates):
        child = 10_000 + 10 * id_ + branch
        yield ("make", start + 1100 + branch, "link", "-", id_, child)
        yield (f"sub{branch}", start + 5000, "stage", "recv", child)
        verb = "stage" if fate == "deliver" else fate
        yield (f"sub{branch}", start + 6000 + branch + slow * (1 - branch), verb, fate, child)
    yield ("make", start + 2000, "stage", "idle", id_)


def test_a_fan_out_runs_to_the_branch_that_ends_last(whylate, run):
    lines = [x for i in range(20) for x in fan_out(i, START + i * MS, slow=300_000 * (i == 7))]
    lines += fan_out(30, START + 30 * MS, fates=("deliver", "drop"))
    lines += fan_out(31, START + 31 * MS, fates=("drop", "drop"))
    lines += fan_out(32, START + 32 * MS, fates=("discard", "deliver"))
    capture = run(lines)
    assert counts(whylate.json("summary", capture)) == [23, 22, 1, 0]
    (worst,) = whylate.json("explain", capture)["messages"]
    assert (worst["id"], worst["total_ns"]) == ("7", 306_000)
    assert path_of(worst) == ["make", "emit", "recv", "deliver"]
    assert only(whylate, capture, 30)["flags"] == ["partial"]
    assert only(whylate, capture, 32)["flags"] == []
    assert only(whylate, capture, 10_071)["id"] == "7"


def test_a_branch_that_is_linked_long_after_the_first_has_ended_still_counts(whylate, run):
    lines = [x for i in range(2000) for x in fan_out(i, START + i * MS, fates=["deliver"])]
    late = START + 1900 * MS + 500_000
    lines += [("late", late, "link", "-", 3, 10**6)]
    lines += chain(10**6, late + 10, ["recv", "deliver"])
    (worst,) = whylate.json("explain", run(lines))["messages"]
    assert (worst["id"], worst["total_ns"]) == ("3", 1897 * MS + 501_010)


def test_a_merge_names_the_input_that_came_last(whylate, run):
    lines = []
    for i in range(20):
        start, wait = START + i * 10 * MS, 5 * MS * (i == 9)
        lines += chain(i, start, ["camera", "camera.done"])
        lines += chain(
            100 + i, start + 10, ["lidar", "lidar.done"], gaps={"lidar.done": 1000 + wait}
        )
        lines += [("fuse", start + wait + 2000, "link", "-", n, 200 + i) for n in (100 + i, i)]
        lines += chain(200 + i, start + wait + 3000, ["fuse", "out"])
    capture = run(lines)
    assert counts(whylate.json("summary", capture)) == [40, 40, 0, 0]
    early = only(whylate, capture, 9)
    assert (verdict_of(early), early["verdict"]["last_input"]) == (("camera.done", "fuse"), "109")
    assert verdict_of(only(whylate, capture, 109)) == ("lidar", "lidar.done")
    assert "last input was 109" in whylate("explain", capture, "--id", 9).stdout


@pytest.mark.parametrize("link_delay", [100, 5500, 9000], ids=["before", "between", "after"])
def test_a_link_joins_wherever_it_falls_and_child_ids_may_repeat(whylate, run, link_delay):
    lines = []
    for i in range(300):
        start = START + i * MS
        lines += [
            ("a", start, "stage", "a", i),
            ("a", start + link_delay, "link", ":wire", i, i % 4),
        ]
        lines += chain(i % 4, start + 5000, ["wire:recv", "wire:done"])
    summary = whylate.json("summary", run(lines))
    assert counts(summary) == [300, 300, 0, 0]
    assert (summary["total"]["min_ns"], summary["total"]["max_ns"]) == (6000, 6000)


def test_the_same_pair_further_down_is_another_hop(whylate, run):
    lines = []
    for i in range(20):
        start = START + i * MS
        lines += chain(i, start, ["begin", "send", "recv"])
        lines += [("recv", start + 2500, "link", "-", i, 100 + i)]
        lines += chain(100 + i, start + 3000, ["send", "recv", "end"], gaps={"recv": 50_000})
    hops = whylate.json("summary", run(lines))["hops"]
    assert [hop["p50_ns"] for hop in hops if hop["from"] == "send"] == [1000, 50_000]


def test_a_packet_in_two_segments_is_timed_from_the_first(whylate, run):
    lines = []
    for i in range(20):
        start = START + i * 10 * MS
        lines += [
            ("tx", start, "stage", "offer", i),
            ("tx", start, "held", "-", i, 1, 100 * i, 100 * i + 100),
        ]
        for part in (0, 1):
            time, lo, segment = (
                start + 1000 + part * (i + 1) * 1000,
                100 * i + 50 * part,
                500 + 2 * i + part,
            )
            lines += [("tx", time, "carried", "-", segment, 1, lo, lo + 50)]
            lines += [
                ("tx", time, "stage", "air", segment),
                ("rx", time + 700, "stage", "got", segment),
            ]
    capture = run(lines)
    assert counts(whylate.json("summary", capture)) == [20, 20, 0, 0]
    assert only(whylate, capture, 19)["total_ns"] == 21_700


@pytest.mark.parametrize("returned_after", [1500, 3500, 900_000])
def test_the_receiver_may_stamp_before_send_returns(whylate, run, returned_after):
    lines = []
    for i in range(30):
        start = START + i * MS
        lines += chain(i, start, ["make", "send"], threads={"send": "make"})
        lines += [("make", start + (returned_after if i % 10 == 3 else 1500), "stage", "sent", i)]
        lines += chain(i, start + 3000, ["recv", "done"], threads={"done": "recv"})
    capture = run(lines)
    summary = whylate.json("summary", capture)
    assert counts(summary) == [30, 30, 0, 0]
    assert summary["total"]["max_ns"] == 4000
    assert path_of(only(whylate, capture, 13))[-2:] == ["recv", "done"]


def test_a_late_receiver_shows_though_the_sender_usually_stamps_last(whylate, run):
    lines = []
    for i in range(30):
        start = START + i * 10 * MS
        lines += [("tx", start, "stage", "send", i), ("tx", start + 2000, "stage", "sent", i)]
        lines += [("rx", start + (5 * MS if i == 8 else 1000), "stage", "recv", i)]
    (worst,) = whylate.json("explain", run(lines))["messages"]
    assert (worst["id"], worst["total_ns"]) == ("8", 5 * MS)


def test_from_and_to_override_the_inference(whylate, run):
    capture = run([*routine("abcde", gaps={"b": 77_000, "e": 88_000}), *chain(50, START, "abc")])
    summary = whylate.json("summary", capture, "--from", "b", "--to", "d")
    assert counts(summary) == [21, 20, 0, 1]
    assert [(hop["from"], hop["to"]) for hop in summary["hops"]] == [("b", "c"), ("c", "d")]
    assert whylate.json("summary", capture, "--to", "c")["complete"] == 21
    assert whylate.json("summary", capture, "--from", "d")["total"]["max_ns"] == 88_000


def test_from_may_name_a_stage_of_a_branch(whylate, run):
    capture = run([x for i in range(20) for x in fan_out(i, START + i * MS)])
    summary = whylate.json("summary", capture, "--from", "recv")
    assert counts(summary) == [40, 40, 0, 0]
    assert summary["total"]["max_ns"] == 1001


def test_a_mistyped_stage_gets_a_suggestion(whylate, run):
    capture = run(routine(["enqueue", "dequeue"]))
    assert (
        "did you mean 'dequeue'" in whylate("summary", capture, "--to", "dequeu3", status=2).stderr
    )
    assert "no message with the id 99" in whylate("explain", capture, "--id", 99, status=2).stderr


def test_no_latency_is_too_long(whylate, run):
    hour = 3600 * 10**9
    lines = [*chain(10**9, START, "ab", gaps={"b": hour})]
    lines += [x for i in range(150_000) for x in chain(i, START + i * 20 * MS, "ab")]
    (worst,) = whylate.json("explain", run(lines))["messages"]
    assert (worst["id"], worst["total_ns"], worst["flags"]) == (str(10**9), hour, [])


@pytest.mark.large
def test_all_messages_may_be_under_way_at_once(whylate, run):
    lines = [x for i in range(200_000) for x in chain(i, START + i, "abc", gaps={"c": 10**9})]
    assert counts(whylate.json("summary", run(lines))) == [200_000, 200_000, 0, 0]


@pytest.mark.parametrize("bits", [32, 47, 53, 63])
def test_times_are_exact_across_powers_of_two(whylate, run, bits):
    lines = [
        x for i in range(9) for x in chain(2**64 - 1 - i, 2**bits - 7 + i, "ab", gaps={"b": 3 + i})
    ]
    (worst,) = whylate.json("explain", run(lines))["messages"]
    assert (worst["id"], worst["start_ns"], worst["total_ns"]) == (str(2**64 - 9), 2**bits + 1, 11)


def test_journeys_that_loss_touches_are_flagged_and_others_are_exact(whylate, run):
    lines = routine("abc", count=3000)
    lost = set(range(50, len(lines), 100))
    touched = {lines[at][4] for at in lost}
    lines = [(*x[:2], "lose", "-", 0) if at in lost else x for at, x in enumerate(lines)]
    capture = run(lines)
    assert whylate.json("info", capture)["lost"] == len(lost)
    clean = [
        m for m in whylate.json("explain", capture, "--worst", 3000)["messages"] if not m["flags"]
    ]
    assert len(clean) > 2600
    assert not touched & {int(message["id"]) for message in clean}
    assert {tuple(hop["ns"] for hop in message["hops"]) for message in clean} == {(1000, 1000)}
    assert all("lossy" in only(whylate, capture, id_)["flags"] for id_ in sorted(touched)[:6])


def test_a_wrapped_source_does_not_make_a_later_stage_the_first(whylate, run):
    soon = time.monotonic_ns() + 60 * 10**9
    lines = [x for i in range(20_000) for x in chain(i % 256, soon + i * MS, "abc")]
    summary = whylate.json("summary", run(lines, WHYLATE_RING_SIZE_A="64K"))
    assert summary["first_stages"] == ["a"]
    assert summary["complete"] == summary["records"] - 40_000
    assert summary["total"]["max_ns"] == 2000


def test_a_record_beyond_the_window_is_kept_and_flagged(whylate, run):
    lines = [*routine("ab", count=9000), ("b", START + 5000, "stage", "b", 10**6)]
    capture = run([("a", START + 1, "stage", "a", 10**6), *lines])
    assert only(whylate, capture, 10**6)["flags"] == []
    narrow = only(whylate, capture, 10**6, "--window", "1ms")
    assert (narrow["flags"], narrow["total_ns"]) == (["reordered"], 4999)


def test_the_three_empty_answers_differ(whylate, run, tmp_path):
    whylate("record", "-o", tmp_path / "off", "--", "true")
    unmatched = run([("a", START + i, "stage", "ab"[i % 2], i) for i in range(20)])
    for command in ("summary", "explain"):
        assert "recording was never on" in whylate(command, tmp_path / "off").stdout
        assert "Nothing matched" in whylate(command, unmatched).stdout
        assert "Nothing was late" in whylate(command, run(routine("ab"))).stdout


def test_names_cannot_steer_the_terminal(whylate, run):
    capture = run(routine(["a\x1b[2J", 'b"\\']))
    assert "\x1b" not in whylate("explain", capture).stdout + whylate("info", capture).stdout
    assert path_of(only(whylate, capture, 1)) == ["a\x1b[2J", 'b"\\']


@pytest.mark.large
def test_links_far_from_their_stages_still_join(whylate, run):
    """As when a program replays old times, and stamps its links now."""
    count = 50_000
    lines = []
    for i in range(count):
        lines += chain(i, START + i * MS, "ab")
        lines.append(("b", 100 * START + i, "link", "-", i, count + i))
        lines += chain(count + i, START + i * MS + 2000, "cd")
    assert counts(whylate.json("summary", run(lines))) == [count, count, 0, 0]


def test_links_between_ids_without_stages_are_a_doubt(whylate, run):
    capture = run([*routine("ab"), ("a", START, "link", "-", 500, 501)])
    assert "1 link between ids that have no stage" in whylate("summary", capture).stdout


def test_a_drop_holds_though_given_times_put_stages_after_it(whylate, run):
    lines = []
    for i in range(3000):
        stages = "ab" if i % 3 == 0 else "abc"
        lines += chain(i, 2 * START + i * MS, stages, threads=dict.fromkeys("abc", "main"))
        lines += [("main", START + i, "drop", "full", i)] * (i % 3 == 0)
    assert counts(whylate.json("summary", run(lines))) == [3000, 2000, 1000, 0]


def test_a_message_whose_first_stage_lost_a_race_is_compared_with_the_others(whylate, run):
    overtaken = chain(99, 2 * START, "bac", gaps={"c": 40 * MS})
    assert only(whylate, run([*routine("abc"), *overtaken]), 99)["typical_ns"] == 2000


def test_a_flag_of_another_format_gets_a_warning(whylate, run):
    result = whylate("summary", run(routine("ab")), "--id-column", "seq")
    assert "--id-column is for table input" in result.stderr


@pytest.mark.parametrize("straggler", ["stage", "link"])
@pytest.mark.large
def test_a_branch_that_comes_long_after_its_message_closed_is_joined(whylate, run, straggler):
    count, slow = 100_000, 60_000
    late = START + 2 * count * MS

    def go_on(id_, time_ns):
        if straggler == "stage":
            return [("c", time_ns, "stage", "c", id_)]
        return [("b", time_ns, "link", "-", id_, count + id_), *chain(count + id_, time_ns, "c")]

    lines = []
    for i in range(count + 70_000):
        id_ = i if i < count else count + i
        lines += chain(id_, START + i * MS, "ab")
        lines += go_on(id_, START + i * MS + 2000) if i < 1000 and i % 50 == 0 else []
    answer = whylate.json("explain", run([*lines, *go_on(slow, late)]))
    (worst,) = answer["messages"]
    assert (worst["id"], worst["total_ns"]) == (str(slow), late - START - slow * MS)
    assert (answer["complete"], answer["incomplete"]) == (count + 70_000, 0)


@pytest.mark.large
def test_an_id_that_wraps_late_and_lacks_its_start_is_no_straggler(whylate, run):
    lines = routine("abc", count=90_000)
    lines += chain(40_000, START + 90_000 * MS, "bc")
    summary = whylate.json("summary", run(lines))
    assert counts(summary) == [90_001, 90_000, 0, 1]
    assert summary["total"]["max_ns"] == 2000
