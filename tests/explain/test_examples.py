"""The examples and doubts of docs/journeys.md."""

import pytest
from script_lines import MS, START, only, path_of, verdict_of

pytestmark = pytest.mark.sanitized

PERIOD = 1000 * MS


def lines_of(text, number):
    """Each word is `THREAD/MS/VERB/NAME/ID`; a link's name is its child. Ids are letters."""
    for word in text.split():
        thread, ms, verb, name, letter = word.split("/")
        time = START + number * PERIOD + int(ms) * MS
        id_ = number * 100 + ord(letter) - ord("a")
        if verb == "link":
            yield (thread, time, verb, "-", id_, number * 100 + ord(name) - ord("a"))
        else:
            yield (thread, time, verb, name, id_)


def repeated(usual, count=40, **odd):
    """`count` times the same, but for those that `odd` names, such as `n7`."""
    return [line for n in range(count) for line in lines_of(odd.get(f"n{n}", usual), n)]


def doubts_of(answer):
    return {doubt["name"]: doubt["count"] for doubt in answer["doubts"]}


CALL = "s/0/stage/receive/a s/1/link/b/a d/2/stage/query/b d/49/stage/rows/b s/50/stage/reply/a"
GATHER = """s/0/stage/receive/a s/1/link/b/a s/1/link/c/a x/2/stage/ask/b y/2/stage/ask/c
    x/5/stage/answer/b y/30/stage/answer/c s/31/stage/merge/a"""
BATCH = """s/0/stage/arrive/a s/0/link/c/a s/8/stage/arrive/b s/8/link/c/b
    w/9/stage/run/c w/12/stage/done/c"""
FAN_OUT = """s/0/stage/publish/a v/1/stage/take/a v/2/stage/done/a
    l/1/stage/take/a l/9/stage/done/a"""
SPLIT = """s/0/stage/capture/a s/1/link/b/a s/1/link/c/a x/2/stage/encode/b x/3/stage/play/b
    y/2/stage/encode/c"""


@pytest.mark.parametrize(
    ("text", "path", "hops_ms"),
    [
        (CALL, "receive query rows reply", [2, 47, 1]),
        (CALL + " d/49/link/a/b", "receive query rows reply", [2, 47, 1]),
        (GATHER, "receive ask answer merge", [2, 28, 1]),
        (BATCH, "arrive run done", [9, 3]),
        (FAN_OUT, "publish take done", [1, 8]),
    ],
)
def test_the_path_follows_what_each_stage_waited_for(whylate, run, text, path, hops_ms):
    message = only(whylate, run(repeated(text)), 700)
    assert (message["status"], message["flags"]) == ("complete", [])
    assert path_of(message) == path.split()
    assert [hop["ns"] for hop in message["hops"]] == [ms * MS for ms in hops_ms]


def test_each_input_of_a_batch_is_a_message(whylate, run):
    capture = run(repeated(BATCH))
    assert whylate.json("summary", capture)["complete"] == 80
    assert only(whylate, capture, 701)["total_ns"] == 4 * MS


def test_a_branch_that_hangs_makes_its_message_incomplete_and_fails_a_budget(whylate, run):
    capture = run(repeated(SPLIT + " y/4/stage/play/c", n7=SPLIT))
    assert only(whylate, capture, 700)["status"] == "incomplete"
    assert "overdue" in whylate("check", capture, "-b", "max=10ms", status=1).stdout
    whylate("check", capture, "-b", "max=10ms", "--max-incomplete", 1)


def test_a_message_under_way_at_the_end_breaks_no_budget(whylate, run):
    capture = run(repeated(SPLIT + " y/4/stage/play/c", n39=SPLIT))
    assert doubts_of(whylate.json("check", capture, "-b", "max=10ms")) == {"incomplete": 1}


def test_a_budget_may_span_several_hops(whylate, run):
    answer = whylate.json("check", run(repeated(CALL)), "-b", "query..reply:max=48ms")
    assert answer["checks"][0]["measured_ns"] == 48 * MS


def test_an_inferred_end_cuts_nothing_and_a_declared_one_does(whylate, run):
    usual = "s/0/stage/receive/a s/2/{0}/reply/a"
    odd = usual + " s/90/stage/flush/a"
    inferred = run(repeated(usual.format("stage"), n7=odd.format("stage")))
    assert only(whylate, inferred, 700)["total_ns"] == 90 * MS
    assert "optional_end" in doubts_of(whylate.json("summary", inferred))
    whylate("check", inferred, "-b", "max=1s", status=1)
    whylate("check", inferred, "-b", "max=2ms", "--to", "reply")

    declared = run(repeated(usual.format("end"), n7=odd.format("end")))
    assert only(whylate, declared, 700)["total_ns"] == 2 * MS
    assert doubts_of(whylate.json("check", declared, "-b", "max=2ms")) == {"after_end": 1}


def test_a_requeue_is_flagged_until_the_beginning_is_declared(whylate, run):
    usual = "s/0/{0}/enqueue/a w/1/stage/start/a w/2/stage/done/a"
    again = """s/0/{0}/enqueue/a w/1/stage/start/a w/2/stage/fail/a
        s/10/stage/enqueue/a w/11/stage/start/a w/12/stage/done/a"""
    inferred = run(repeated(usual.format("stage"), n7=again.format("stage")))
    answer = whylate.json("explain", inferred, "--id", 700)
    assert [message["flags"] for message in answer["messages"]] == [["ambiguous"]] * 2
    assert "WHYLATE_BEGIN" in next(
        d["remedy"] for d in answer["doubts"] if d["name"] == "reused_id"
    )

    message = only(whylate, run(repeated(usual.format("begin"), n7=again.format("begin"))), 700)
    assert (message["total_ns"], message["flags"]) == (12 * MS, [])


def test_a_slow_path_that_one_in_ten_takes_has_the_tail(whylate, run):
    usual = "s/0/stage/send/a r/1/stage/decode/a r/2/stage/receive/a"
    resent = "s/0/stage/send/a s/100/stage/resend/a r/101/stage/decode/a r/102/stage/receive/a"
    capture = run(repeated(usual, 200, **{f"n{n}": resent for n in range(3, 200, 10)}))
    summary = whylate.json("summary", capture)
    shares = {(hop["from"], hop["to"]): hop["tail_share"] for hop in summary["hops"]}
    assert shares["send", "resend"] > 0.98
    (worst,) = whylate.json("explain", capture)["messages"]
    assert (verdict_of(worst), worst["verdict"]["excess_ns"]) == (("send", "resend"), 100 * MS)
    assert sum(incident["late"] for incident in summary["incidents"]) == summary["late"] == 20


def test_noise_is_counted_together(whylate, run):
    usual = "s/0/stage/send/a r/{0}/stage/receive/a"
    noisy = {f"n{n}": usual.format(3) for n in range(0, 6000, 6)}
    summary = whylate.json("summary", run(repeated(usual.format(1), 6000, **noisy)))
    assert sum(incident["late"] for incident in summary["incidents"]) == summary["late"] == 1000
    assert len(summary["incidents"]) < 10


def test_the_late_one_of_a_quick_kind_is_found_among_a_slow_kind(whylate, run):
    both = "v/0/stage/frame/a v/500/stage/shown/a c/0/stage/command/b c/{0}/stage/obeyed/b"
    capture = run(repeated(both.format(1), 1500, n700=both.format(20)))
    (worst,) = whylate.json("explain", capture)["messages"]
    assert (worst["id"], worst["typical_ns"], worst["late"]) == ("70001", MS, True)
    summary = whylate.json("summary", capture)
    assert [incident["slowest"] for incident in summary["incidents"]] == ["70001"]
    assert {kind["first_stage"]: kind["late"] for kind in summary["kinds"]} == {
        "frame": 0,
        "command": 1,
    }


def test_times_under_a_nanosecond_are_kept(whylate, tmp_path):
    table = tmp_path / "times.csv"
    rows = (f"{n},{n * 10_300},{n * 10_300 + (900 if n == 17 else 400)}\n" for n in range(100))
    table.write_text("id,send_ps,receive_ps\n" + "".join(rows))
    (worst,) = whylate.json("explain", table)["messages"]
    assert (worst["id"], worst["total_ps"], worst["typical_ps"]) == ("17", 900, 400)
    assert whylate.json("summary", table)["late"] == 1


def test_a_run_that_drops_its_slow_messages_passes_no_gate(whylate, run):
    usual = "s/0/stage/send/a r/1/stage/receive/a"
    dropped = {f"n{n}": "s/0/stage/send/a r/50/drop/timeout/a" for n in range(0, 600, 3)}
    before, after = run(repeated(usual, 600)), run(repeated(usual, 600, **dropped))
    whylate("check", after, "-b", "max=5ms", status=1)
    whylate("check", after, "-b", "max=5ms", "--max-dropped", 200)
    assert "dropped" in whylate("diff", before, after, "--fail", status=1).stderr
    whylate("diff", before, after, "--fail", "--max-dropped", 200)


def test_outputs_that_each_link_to_the_next_are_all_complete(whylate, run):
    lines = []
    for n in range(1, 3001):
        time, measurement, output = START + n * 10, 2 * n, 2 * n + 1
        lines += [("t", time, "stage", "measure", measurement)]
        lines += [("t", time + 1, "link", "-", measurement, output)]
        lines += [("t", time + 2, "link", "-", output - 2, output)] * (n > 1)
        lines += [
            ("t", time + 3, "stage", "update", output),
            ("t", time + 4, "stage", "out", output),
        ]
    summary = whylate.json("summary", run(lines))
    assert (summary["messages"], summary["complete"]) == (3000, 3000)


def test_a_reply_that_seldom_loses_a_race_is_not_excused_as_a_send_that_returned(whylate, run):
    usual = "s/0/stage/receive/a s/1/stage/handle/a s/{0}/stage/reply/a l/5/stage/logged/a"
    capture = run(repeated(usual.format(2), n7=usual.format(50)))
    assert "send_returned" in whylate("check", capture, "-b", "max=49ms", status=1).stdout
    whylate("check", capture, "-b", "max=50ms", "-b", "p90=5ms")
    whylate("check", capture, "-b", "max=5ms", "--to", "logged")


def test_a_sender_that_stamps_several_stages_after_its_receiver_is_still_at_work(whylate, run):
    usual = "s/0/stage/receive/a s/{0}/stage/parse/a s/{1}/stage/reply/a l/5/stage/logged/a"
    message = only(whylate, run(repeated(usual.format(1, 2), n7=usual.format(50, 51))), 700)
    assert (message["status"], message["total_ns"]) == ("complete", 51 * MS)
    assert verdict_of(message) == ("receive", "parse")


@pytest.mark.parametrize("missing", ["v/2/stage/shown/a", "v/1/stage/take/a v/2/stage/shown/a"])
def test_a_branch_that_hangs_under_one_id_is_a_doubt(whylate, run, missing):
    usual = "s/0/stage/publish/a v/1/stage/take/a v/2/stage/shown/a l/9/stage/logged/a"
    capture = run(repeated(usual, n7=usual.replace(missing, "")))
    answer = whylate.json("check", capture, "-b", "max=1s", status=1)
    assert doubts_of(answer) == {"missing_branch": 1}
    whylate("check", capture, "-b", "max=1s", "--to", "logged")


def test_a_rare_short_way_with_a_stage_of_its_own_is_no_doubt(whylate, run):
    miss = "s/0/stage/get/a d/1/stage/read/a d/2/stage/found/a s/3/stage/reply/a"
    capture = run(repeated(miss, n7="s/0/stage/get/a s/1/stage/hit/a s/2/stage/reply/a"))
    assert doubts_of(whylate.json("summary", capture)) == {}


@pytest.mark.parametrize("links_back", ["", "x/3/link/a/b y/{1}/link/a/c"])
def test_calls_in_turn_are_all_on_the_path(whylate, run, links_back):
    calls = """s/0/stage/receive/a s/1/link/b/a x/2/stage/auth/b x/{0}/stage/authed/b
        s/{2}/link/c/a y/{2}/stage/query/c y/{1}/stage/rows/c s/{3}/stage/reply/a """
    calls += links_back.replace("/3/", "/{0}/")
    capture = run(repeated(calls.format(3, 6, 4, 7), n7=calls.format(53, 56, 54, 57)))
    message = only(whylate, capture, 700)
    assert path_of(message) == ["receive", "auth", "authed", "query", "rows", "reply"]
    assert verdict_of(message) == ("auth", "authed")
    summary = whylate.json("summary", capture)
    assert (summary["end_stages"], summary["doubts"]) == (["reply"], [])


def test_a_call_with_its_callers_stage_names_is_no_doubt(whylate, run):
    nested = "s/0/stage/begin/a s/1/link/b/a d/2/stage/begin/b d/3/stage/end/b s/4/stage/end/a"
    summary = whylate.json("summary", run(repeated(nested)))
    assert (summary["complete"], summary["doubts"]) == (40, [])


def test_a_loop_over_a_pool_of_workers_is_no_fan_out(whylate, run):
    lines = []
    for n in range(60):
        words, ms = ["s/0/stage/request/a"], 0
        for turn in range(3 + n % 5):
            worker, took = f"w{(n + turn) % 3}", 50 if (n, turn) == (7, 1) else 1
            words += [
                f"{worker}/{ms + 1}/stage/step/a",
                f"{worker}/{ms + 1 + took}/stage/stepped/a",
            ]
            ms += 1 + took
        lines += lines_of(" ".join([*words, f"s/{ms + 1}/stage/done/a"]), n)
    assert verdict_of(only(whylate, run(lines), 700)) == ("step", "stepped")


def test_a_branch_that_only_some_messages_start_is_no_doubt(whylate, run):
    plain = "s/0/stage/receive/a s/3/stage/reply/a"
    audited = plain.replace(" ", " s/1/link/b/a ") + " w/2/stage/audit/b w/5/stage/audited/b"
    capture = run(repeated(plain, 200, **{f"n{n}": audited for n in range(0, 200, 3)}))
    summary = whylate.json("summary", capture)
    assert (summary["complete"], summary["doubts"]) == (200, [])


@pytest.mark.parametrize("deaf", [1, 10, 30])
@pytest.mark.parametrize("ends", [("done", "done"), ("shown", "logged")])
def test_a_subscriber_that_misses_messages_is_never_passed_over(whylate, run, deaf, ends):
    viewer = "s/0/stage/publish/a v/1/stage/take/a v/{}/stage/" + ends[0] + "/a"
    logger = f" l/2/stage/take/a l/5/stage/{ends[1]}/a"
    scripts = {f"n{n}": viewer.format(3 + n % 2 * 4) + logger * (n >= deaf) for n in range(40)}
    capture = run(repeated("", **scripts))
    whylate("check", capture, "-b", "max=1s", status=1)
    for n in (0, deaf - 1, deaf, 39):
        message = only(whylate, capture, 100 * n)
        assert ((message["status"], message["flags"]) == ("complete", [])) == (n >= deaf)


@pytest.mark.parametrize("budget", ["ask..answer", "receive..answer", "ask..merge"])
def test_a_budget_sees_a_branch_that_the_message_did_not_wait_for(whylate, run, budget):
    usual = """s/0/stage/receive/a s/0/link/b/a s/0/link/c/a x/0/stage/ask/b x/{}/stage/answer/b
        y/2/stage/scan/c y/30/stage/rows/c s/31/stage/merge/a"""
    capture = run(repeated(usual.format(5), n7=usual.format(25)))
    answer = whylate.json("check", capture, "-b", f"{budget}:max=10ms", status=1)
    assert answer["checks"][0]["measured_ns"] == (31 if "merge" in budget else 25) * MS


def test_a_budget_is_measured_on_each_subscriber(whylate, run):
    slow = FAN_OUT.replace("v/1/", "v/7/").replace("v/2/", "v/8/")
    capture = run(repeated(FAN_OUT.replace("v/1/", "v/0/"), n7=slow))
    answer = whylate.json("check", capture, "-b", "publish..take:max=5ms", status=1)
    assert answer["checks"][0]["measured_ns"] == 7 * MS


def test_a_budget_is_measured_behind_an_id_with_hundreds_of_links(whylate, run):
    lines = []
    for n in range(1, 301):
        lines += [("s", START + n, "stage", "arrive", n), ("s", START + n, "link", "-", n, 0)]
    lines.append(("w", START + MS, "stage", "run", 0))
    lines += [("w", START + MS + n, "link", "-", 0, 1000 + n) for n in range(300)]
    for n in range(300):
        lines.append(("x", START + 2 * MS + 1000 * n, "stage", "send", 1000 + n))
        lines.append(("x", START + 2 * MS + 1000 * n + 500, "stage", "sent", 1000 + n))
    answer = whylate.json("check", run(lines), "-b", "send..sent:max=1ms")
    assert answer["checks"][0]["measured_ns"] == 500


@pytest.mark.parametrize("after", [300, 2000])
@pytest.mark.parametrize(
    ("late", "total_ms"),
    [
        ("s/0/link/c/a d/1/stage/query/c d/2/stage/rows/c", 2),
        ("d/3/stage/rows/b", 3),
        ("d/0/link/c/b d/1/stage/query/c d/4/stage/rows/c", 4),
        ("s/5/stage/reply/a", 5),
    ],
)
def test_what_comes_long_after_a_call_looked_finished_joins_it(whylate, run, after, late, total_ms):
    lines = repeated(CALL, 2100)
    shift_ns = after * PERIOD + 100 * MS
    lines += [(thread, time + shift_ns, *rest) for thread, time, *rest in lines_of(late, 7)]
    capture = run(sorted(lines, key=lambda line: line[1]))
    summary = whylate.json("summary", capture)
    assert (summary["messages"], summary["complete"]) == (2100, 2100)
    assert summary["total"]["max_ns"] == shift_ns + total_ms * MS
    rows = whylate("export", capture, "--table", "journeys", "-o", "-").stdout
    assert f",{shift_ns + total_ms * MS}," in rows


def test_a_reply_that_races_its_log_entry_cannot_hide_behind_it(whylate, run):
    usual = "s/0/stage/receive/a l/20/stage/logged/a s/{}/stage/reply/a"
    scripts = {f"n{n}": usual.format(500 if n == 7 else 10 + n % 2 * 20) for n in range(40)}
    capture = run(sorted(repeated("", **scripts), key=lambda line: line[1]))
    whylate("check", capture, "-b", "max=400ms", status=1)
    whylate("check", capture, "-b", "max=500ms")
    (doubt,) = whylate.json("explain", capture)["doubts"]
    assert (doubt["severity"], "such as 700" in doubt["finding"]) == ("serious", True)


def test_a_loop_that_takes_turns_on_two_threads_keeps_its_stages(whylate, run):
    def loop(stall_ms):
        words, ms = ["s/0/stage/open/a"], 0
        for turn in range(4):
            ms += 10 + stall_ms * (turn == 2)
            words += [f"r/{ms}/stage/read/a", f"w/{ms + 1}/stage/write/a"]
            ms += 1
        return " ".join([*words, f"s/{ms + 1}/stage/close/a"])

    capture = run(repeated(loop(0), n7=loop(500)))
    message = only(whylate, capture, 700)
    assert path_of(message) == ["open", *["read", "write"] * 4, "close"]
    assert verdict_of(message) == ("write", "read")
    whylate("check", capture, "-b", "write..read:p90=10ms")


@pytest.mark.parametrize("overtakes_every", [2, 20])
def test_a_fork_and_join_under_one_id_keeps_its_branches_apart(whylate, run, overtakes_every):
    usual = """s/0/stage/frame/a d/{}/stage/detect/a g/2/stage/segment/a g/9/stage/segmented/a
        d/{}/stage/detected/a f/{}/stage/fuse/a"""
    scripts = {
        f"n{n}": usual.format(1 + n % 3 // 2 * 2, 12 if n % overtakes_every else 8, 13)
        for n in range(40)
    }
    capture = run(repeated("", **{**scripts, "n7": usual.format(1, 500, 501)}))
    assert path_of(only(whylate, capture, 700)) == ["frame", "detect", "detected", "fuse"]


def test_a_budget_sees_a_branch_that_ends_after_the_given_end(whylate, run):
    hedged = GATHER.replace("s/31/", "s/6/")
    capture = run(repeated(hedged))
    answer = whylate.json("check", capture, "--to", "merge", "-b", "ask..answer:max=9ms", status=1)
    assert answer["checks"][0]["measured_ns"] == 28 * MS


@pytest.mark.parametrize(("slow", "status"), [(range(800, 1000), 1), (range(500, 530), 0)])
def test_diff_fails_on_a_slow_part_of_a_run_but_not_on_one_stall(whylate, run, slow, status):
    usual = "s/0/stage/in/a w/{}/stage/out/a"
    before = run(repeated(usual.format(10), 1000))
    after = run(repeated(usual.format(10), 1000, **{f"n{n}": usual.format(50) for n in slow}))
    whylate("diff", before, after, "--fail", status=status)


def test_a_request_without_its_optional_call_is_complete(whylate, run):
    hits = {f"n{n}": "s/0/stage/receive/a s/2/stage/reply/a" for n in range(0, 40, 8)}
    summary = whylate.json("summary", run(repeated(CALL, **hits)))
    assert (summary["complete"], summary["doubts"]) == (40, [])


def test_one_subscribers_end_does_not_cut_off_another(whylate, run):
    view = "s/0/begin/publish/a v/2/stage/view.take/a v/5/end/view.done/a "
    early = view + "l/1/stage/log.take/a l/3/stage/log.done/a"
    late = view + "l/3/stage/log.take/a l/50/stage/log.done/a"
    assert only(whylate, run(repeated(early, n7=late)), 700)["total_ns"] == 50 * MS


def test_the_last_of_a_threads_declared_ends_counts(whylate, run):
    text = "s/0/begin/publish/a s/2/end/view.done/a s/3/stage/log/a s/30/end/log.done/a"
    message = only(whylate, run(repeated(text + " s/40/stage/idle/a")), 700)
    assert path_of(message) == ["publish", "view.done", "log", "log.done"]


@pytest.mark.parametrize("wrap", [1024, 2500])
def test_a_late_subscriber_with_a_call_is_not_the_next_use_of_its_id(whylate, run, wrap):
    """The second wrap comes only after the sample's end."""
    lines, late_ms = [], wrap - 300
    for n in range(2 * wrap):
        sent = START + n * MS
        lines.append(("source", sent, "stage", "publish", n % wrap))
        for k in range(3):
            at = sent + 1000 * (1 + (n + k) % 3) + (late_ms * MS if (n, k) == (900, 2) else 0)
            call = 10**6 + 3 * n + k
            lines += [
                (f"sub{k}", at, "stage", "take", n % wrap),
                (f"sub{k}", at + 100, "link", "-", n % wrap, call),
                (f"db{k}", at + 10_000, "stage", "query", call),
                (f"db{k}", at + 50_000, "stage", "rows", call),
                (f"sub{k}", at + 60_000, "stage", "done", n % wrap),
            ]
    total = whylate.json("summary", run(sorted(lines, key=lambda line: line[1])))["total"]
    assert (total["count"], total["max_ns"]) == (2 * wrap, late_ms * MS + 63_000)


def test_the_calls_in_a_loops_turns_are_one_hop(whylate, run):
    def turns(count):
        words = ["s/0/stage/receive/a"]
        for n, call in enumerate("bcdefghijklmnopqrstu"[:count]):
            words += [f"s/{9 * n + 1}/stage/turn/a s/{9 * n + 1}/link/{call}/a"]
            words += [f"d/{9 * n + 2}/stage/query/{call} d/{9 * n + 9}/stage/rows/{call}"]
        return " ".join([*words, f"s/{9 * count + 1}/stage/reply/a"])

    capture = run(repeated(turns(3), n7=turns(20)))
    assert {hop["occurrence"] for hop in whylate.json("summary", capture)["hops"]} == {0}
    for command in "summary", "explain":
        assert "20 times, for 140 ms in all" in whylate(command, capture).stdout


def test_a_slow_path_that_just_half_take_is_the_excess(whylate, run):
    hit = "s/0/stage/receive/a s/1/stage/hit/a s/2/stage/reply/a"
    miss = "s/0/stage/receive/a s/50/stage/miss/a s/51/stage/reply/a"
    capture = run(repeated(hit, **{f"n{n}": miss for n in range(1, 40, 2)}))
    verdict = only(whylate, capture, 700)["verdict"]
    assert (verdict["to"], verdict["excess_ns"]) == ("miss", 49 * MS)


@pytest.mark.parametrize("log_ms", [1, 6])
@pytest.mark.parametrize("log", ["log", "view"])
def test_a_subscriber_that_never_reaches_its_declared_end_hangs(whylate, run, log_ms, log):
    hung = "s/0/begin/publish/a v/3/stage/view.take/a v/5/end/view.done/a "
    hung += f"l/{log_ms}/stage/{log}.take/a"
    capture = run(repeated(f"{hung} l/{log_ms + 1}/end/{log}.done/a", n7=hung))
    summary = whylate.json("summary", capture)
    assert (summary["complete"], summary["incomplete"]) == (39, 1)
