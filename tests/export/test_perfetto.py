"""Traces of real threads, as Perfetto's own Trace Processor reads them."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

pytestmark = pytest.mark.sanitized

STAGES = [("rx", "receive"), ("rx", "decode"), ("tx", "dequeue"), ("tx", "send")]
HOPS = """select extract_arg(arg_set_id, 'debug.id'), slice.name, ts, dur, thread.name, depth
          from slice join thread_track on track_id = thread_track.id join thread using (utid)
          where slice.name glob '* → *'"""
INSTANTS = """select extract_arg(arg_set_id, 'debug.id'), slice.name, ts, thread.name
              from slice join thread_track on track_id = thread_track.id join thread using (utid)
              where slice.name not glob '* *'"""
FLOWS = """select extract_arg(a.arg_set_id, 'debug.id'), a.name,
                  extract_arg(b.arg_set_id, 'debug.id'), b.name
           from flow join slice a on slice_out = a.id join slice b on slice_in = b.id"""
NOT_OF_A_VERDICT = """track_id not in
                      (select id from track where name = 'journeys' or name glob 'chain, *')"""
COUNTERS = "select name, unit, ts, value from counter join counter_track t on track_id = t.id"


def random_times():
    """Hops overlap and overtake, and some take no time. Message 77 is the slowest, then 5."""
    rng = random.Random(3)
    times = {}
    for id in range(150):
        hops = [rng.choice([0, 40, 100]), rng.randrange(1, 3000), rng.choice([0, 1, 100, 700])]
        hops[1] += {77: 90_000, 5: 50_000}.get(id, 0)
        times[id] = list(itertools.accumulate([2**60 + id * 100, *hops]))
    return times


TIMES = random_times()


def expected_hops(ids):
    return sorted(
        (id, f"{a[1]} → {b[1]}", start, end - start, b[0], 0)
        for id in ids
        for (a, start), (b, end) in itertools.pairwise(zip(STAGES, TIMES[id], strict=True))
    )


def expected_instants(ids):
    return sorted(
        (id, stage, ns, role)
        for id in ids
        for (role, stage), ns in zip(STAGES, TIMES[id], strict=True)
    )


@pytest.fixture(scope="module")
def run(new_script, replay):
    script = new_script()
    for id, times in TIMES.items():
        for (role, stage), ns in zip(STAGES, times, strict=True):
            script.stamp(role, ns, stage, id, **({"snr": ("f", id / 4)} if stage == "send" else {}))
    return replay(script)


@pytest.fixture
def trace(whylate, trace_processor, tmp_path):
    def export(capture, *flags):
        whylate("export", capture, "-o", tmp_path / "t.pftrace", *flags)
        return trace_processor.load(tmp_path / "t.pftrace")

    return export


@pytest.mark.parametrize("flags", ["", "--checkpoint 7", "--no-compression"])
def test_slices_flows_and_counters_are_the_expected_rows(trace, run, flags):
    capture, threads = run
    sql = trace(capture, "--counters", "send.*", *flags.split())
    assert sorted(sql(INSTANTS)) == expected_instants(TIMES)
    assert sorted(sql(HOPS)) == expected_hops(TIMES)
    assert sql(f"select count(*) from slice where {NOT_OF_A_VERDICT}") == [(7 * len(TIMES),)]
    names = [f"{a[1]} → {b[1]}" for a, b in itertools.pairwise(STAGES)]
    assert sorted(sql(FLOWS)) == sorted(
        (id, a, id, b) for id in TIMES for a, b in itertools.pairwise(names)
    )
    assert set(sql(COUNTERS)) == {
        row
        for id, times in TIMES.items()
        for row in [
            ("latency receive → send", "ns", times[-1], times[-1] - times[0]),
            ("send.snr", None, times[-1], id / 4),
        ]
    }
    assert sql(
        "select thread.name, pid, tid, process.name from thread join process using (upid) "
        "where thread.name in ('rx', 'tx') order by 1"
    ) == [(role, *threads[role], "replay") for role in ["rx", "tx"]]
    assert sql(
        "select count(*) from slice where name glob '* → *' and dur != (select "
        "coalesce(sum(int_value), 0) from args where args.arg_set_id = slice.arg_set_id "
        "and key glob 'debug.*_ns')"
    ) == [(0,)]


def test_the_worst_journeys_alone(trace, run):
    sql = trace(run[0], "--worst", 2)
    assert sorted(sql(INSTANTS)) == expected_instants([77, 5])
    assert sorted(sql(HOPS)) == expected_hops([77, 5])
    assert sql(
        "select name, ts, dur, extract_arg(arg_set_id, 'debug.late_in') from slice "
        "where name glob 'message *' order by ts"
    ) == [
        (f"message {id}", TIMES[id][0], TIMES[id][-1] - TIMES[id][0], "decode → dequeue")
        for id in [5, 77]
    ]


def test_a_window_keeps_the_journeys_that_start_in_it(trace, run):
    sql = trace(run[0], "--since", "1us", "--until", "2us")
    assert sorted(sql(HOPS)) == expected_hops(range(10, 20))
    inside = [row for row in expected_instants(TIMES) if 1000 <= row[2] - 2**60 < 2000]
    assert sorted(sql(INSTANTS)) == inside


def test_fields_are_arguments(trace, new_script, replay):
    script = new_script()
    fields = {"u": ("u", 2**63 - 1), "huge": ("u", 2**64 - 1), "i": ("i", -(2**63))}
    fields |= {"f": ("f", -0.25), "e": ("e", 1), "odd": ("e", 9), "t": ("t", "é" * 60)}
    script.stamp("main", 5, "all", 2**63, "note", flags=("u", 3), **fields)
    sql = trace(replay(script)[0])
    found = sql(
        "select key, coalesce(int_value, string_value, real_value) "
        "from slice join args using (arg_set_id)"
    )
    assert {key.removeprefix("debug."): value for key, value in found} == {
        "id": str(2**63),
        "flags_field": 3,
        "u": 2**63 - 1,
        "huge": str(2**64 - 1),
        "i": -(2**63),
        "f": -0.25,
        "e": "busy",
        "odd": 9,
        "t": "é" * 60,
    }


def test_arrows_between_records_follow_links(trace, new_script, replay):
    script = new_script()
    script.stamp("a", 10, "receive", 1)
    script.stamp("a", 20, "link", 1, "link", child=("u", 2))
    script.stamp("b", 30, "send", 2)
    script.stamp("b", 35, "aside", 2, "note")
    script.stamp("b", 40, "full", 2, "drop")
    script.stamp("b", 50, "receive", 2)
    assert sorted(trace(replay(script)[0], "--layout", "records")(FLOWS)) == [
        (1, "link", 2, "send"),
        (1, "receive", 1, "link"),
        (2, "send", 2, "full"),
    ]


def test_times_past_what_perfetto_holds(whylate, trace, new_script, replay, tmp_path):
    script = new_script()
    script.stamp("main", 2**63 - 2, "begin", 1)
    script.stamp("main", 2**63 + 5, "end", 1)
    capture, _ = replay(script)
    result = whylate("export", capture, "-o", tmp_path / "t.pftrace", status=2)
    assert "add --from-zero" in result.stderr
    assert trace(capture, "--from-zero")(HOPS) == [(1, "begin → end", 0, 7, "main", 0)]


def test_two_runs_with_one_pid_stay_apart(trace, run, tmp_path):
    copy = shutil.copytree(run[0], tmp_path / "copy")
    sql = trace(run[0], copy, "--layout", "records", "--events", "send")
    assert sql("select count(*) from slice group by track_id") == [(len(TIMES),)] * 2


def test_time_off_the_cpu_and_gaps(trace, tmp_path):
    """The input is a table of records, as no test can make the kernel switch at chosen times."""
    (tmp_path / "in.csv").write_text(
        "time_ns,event,id,kind,role,process,pid,tid,ordinal,state,cpu,faults,other,count,until_ns\n"
        "10,begin,1,stage,main,app,7,8,0,,,,,,\n"
        "20,switch,8,switch,kernel,app,7,,0,preempted,0,0,rival,,\n"
        "50,switch,8,switch,kernel,app,7,,1,running,0,0,rival,,\n"
        "60,switch,8,switch,kernel,app,7,,2,blocked,0,0,rival,,\n"
        "65,switch,8,switch,kernel,app,7,,3,running,0,0,rival,,\n"
        "70,end,1,stage,main,app,7,8,1,,,,,,\n"
        "70,whylate.loss,,loss,main,app,7,8,2,,,,,3,90\n"
        "90,aside,0,note,main,app,7,8,5,,,,,,\n"
    )
    sql = trace(tmp_path / "in.csv")
    assert sql(
        "select slice.name, ts, dur, tid from slice join thread_track t on track_id = t.id "
        "join thread using (utid) where t.name = 'off CPU' order by ts"
    ) == [("preempted", 20, 30, 8), ("blocked", 60, 5, 8)]
    assert sql(
        "select ts, extract_arg(arg_set_id, 'debug.count') from slice where name = 'whylate.loss'"
    ) == [(70, 3)]


def test_real_context_switches_become_time_off_the_cpu(whylate, build, trace, tmp_path):
    flags = [
        "--pairs",
        "2",
        "--work",
        "4000",
        "--batches",
        "1000",
        "--workers",
        "4",
        "--record-scheduler",
    ]
    capture = tmp_path / "run"
    whylate("record", "-o", capture, "--", build / "examples/cdc", *flags)
    text = whylate("export", capture, "--all-records", "--format", "jsonl", "-o", "-").stdout
    has_stamped, latest, expected = set(), {}, []
    for row in map(json.loads, text.splitlines()):
        if row["kind"] != "switch":
            has_stamped.add(row["tid"])
        elif row["id"] in has_stamped:
            state, since_ns = latest.get(row["id"], ("running", 0))
            if state in ("preempted", "blocked"):
                expected.append((row["id"], since_ns, row["time_ns"] - since_ns, state))
            latest[row["id"]] = row["state"], row["time_ns"]
    if not expected:
        pytest.skip("the kernel gave no context switches; see `whylate doctor`")
    found = trace(capture)(
        "select tid, ts, dur, slice.name from slice join thread_track t on track_id = t.id "
        "join thread using (utid) where t.name = 'off CPU'"
    )
    assert sorted(found) == sorted(expected)


def test_an_empty_trace_opens(run, trace):
    assert trace(run[0], "--where", "id == 987654321")("select count(*) from slice") == [(0,)]


@pytest.mark.parametrize(
    "name", ["latrec/b_full_path/rings", "chrome/nestable_async.json", "gem5/o3pipeview-riscv.out"]
)
def test_public_traces_keep_every_record_and_hop(whylate, trace, data, name):
    records, hops = (
        [
            json.loads(line)
            for line in whylate(
                "export", data / name, "--format", "jsonl", "-o", "-", *flags
            ).stdout.splitlines()
        ]
        for flags in [["--all-records"], ["--table", "hops"]]
    )
    expected = [(row["time_ns"], 0, row["event"]) for row in records]
    expected += [(h["start_ns"], h["ns"], f"{h['from_stage']} → {h['to_stage']}") for h in hops]
    sql = trace(data / name, "--layout", "journeys")
    is_side = "extract_arg(arg_set_id, 'debug.path') is 'side'"
    is_its_own = f"not {is_side} and name != 'branch begins' and {NOT_OF_A_VERDICT}"
    slices = sql(f"select ts, dur, name from slice where {is_its_own}")
    assert hops and sorted(slices) == sorted(expected)
    stamps = {(row["time_ns"], row["event"]) for row in records}
    for ts, dur, hop in sql(f"select ts, dur, name from slice where {is_side}"):
        assert set(zip((ts, ts + dur), hop.split(" → "), strict=True)) <= stamps


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_followed_trace_grows_and_ends_at_ctrl_c(build, new_script, trace_processor, tmp_path):
    script = new_script()
    script.stamp("main", 10, "begin", 1)
    script.stamp("main", 17, "end", 1)
    script.stamp("idle", 20, "wait", 0, "note")
    capture, path = tmp_path / "run", tmp_path / "t.pftrace"
    environment = {**os.environ, "WHYLATE_DIR": str(capture)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([build / "tests/replay"], env=environment, **pipes) as program:
        print(script.text(), end="", file=program.stdin, flush=True)
        assert [program.stdout.readline().split()[0] for _ in range(2)] == ["main", "idle"]
        follow = [build / "bin/whylate", "export", capture, "--follow", "-o", path]
        with subprocess.Popen([*follow, "--from", "begin", "--to", "end"]) as export:
            try:
                wait_for(lambda: path.exists() and path.stat().st_size)
            finally:
                export.send_signal(signal.SIGINT)
        assert (export.returncode, program.poll()) == (0, None)
        program.communicate()
    assert trace_processor.load(path)(HOPS) == [(1, "begin → end", 10, 7, "main", 0)]


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("flags", [[], ["--worst", 100]])
def test_every_branch_has_its_slices_and_flows(trace, new_script, replay, is_linked, flags):
    """Two subscribers take each message, under its id or one of their own. Either may be last."""
    script, hops = new_script(), []
    for id in range(100):
        start = 10**9 + id * 10_000
        script.stamp("source", start, "publish", id)
        for number, role in enumerate(["left", "right"], 1):
            own = id + 1000 * number * is_linked
            taken = start + 100 * number
            done = taken + (900 if id % 2 == number % 2 else 300)
            if is_linked:
                script.stamp("source", start + number, "copy", id, "link", child=("u", own))
            script.stamp(role, taken, "take", own)
            script.stamp(role, done, "done", own)
            hops += [(id, "publish → take", start, taken - start, role, 0)]
            hops += [(id, "take → done", taken, done - taken, role, 0)]
    sql = trace(replay(script)[0], *flags)
    assert sorted(sql(HOPS)) == sorted(hops)
    arrows = [("branch begins", "publish → take"), ("publish → take", "take → done")] * 2
    assert sorted(sql(FLOWS)) == sorted((id, a, id, b) for id in range(100) for a, b in arrows)
    assert sql(
        "select count(*) from flow join slice a on slice_out = a.id join slice b "
        "on slice_in = b.id where a.ts + a.dur != b.ts"
    ) == [(0,)]
    side = "select count(*) from slice where extract_arg(arg_set_id, 'debug.path') = 'side'"
    assert sql(side) == [(200,)]
