"""Tables with durations, and units. Each is written from known totals, which must come back."""

import json
import os
import random
from datetime import UTC, datetime

import pyarrow.parquet
import pytest

pytestmark = pytest.mark.sanitized

EPOCH_S = 1_722_015_960
MS = 10**6


def requests(count=60, seed=1):
    """Start, parts and URL of each request, in ms. Those of /report are slow."""
    chance = random.Random(seed)
    rows = []
    for number in range(count):
        url = "/report" if number % 20 == 7 else f"/page{number % 3}"
        parts = [chance.randrange(2, 30), chance.randrange(20, 90) + 900 * (url == "/report")]
        rows.append((EPOCH_S * 1000 + number * 250 + chance.randrange(200), parts, url))
    return rows


def totals(stream):
    times = {}
    for record in stream["records"]:
        if record["kind"] == 0:
            times.setdefault((record["id"], record["generation"]), []).append(record["ns"])
    return sorted(max(each) - min(each) for each in times.values())


def table(header, line, rows):
    return header + "\n" + "".join(line(t, a, b, url) + "\n" for t, (a, b), url in rows)


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")


LAYOUTS = {
    "a total beside a shorter latency": (
        "when,took_ms,route,bytes,first_byte_latency,workers,all_workers",
        lambda t, a, b, url: f"{t},{a + b},{url},{t % 977},{a},{t // 999 % 99},{t // 999 % 99}",
    ),
    "a stated unit": ("time,path,rt_us", lambda t, a, b, url: f"{iso(t)},{url},{(a + b) * 1000}"),
    "units in the cells": ("ts,path,took", lambda t, a, b, url: f"{t // 1000},{url},{a + b}ms"),
    "minutes in the cells": ("ts,took", lambda t, a, b, url: f"{t / 1000},0m{(a + b) / 1000}s"),
    "a duration like a clock": ("at,elapsed", lambda t, a, b, url: f"{t},00:00:0{(a + b) / 1000}"),
    "a sum": ("at,x_ms,y_ms,z_ms", lambda t, a, b, url: f"{t},{a},{a + b},{b}"),
    "an end": ("finished_at,duration_s", lambda t, a, b, url: f"{iso(t + a + b)},{(a + b) / 1000}"),
    "no time": ("path,db_ms,latency_ms", lambda t, a, b, url: f"{url},{b},{a + b}"),
    "one column": ("latency_ms", lambda t, a, b, url: f"{a + b}"),
    "a time since the start": (
        "response-time (ms),code,offset",
        lambda t, a, b, url: f"{a + b},200,{t / 1000 - EPOCH_S:.3f}",
    ),
    "a clock called elapsed": (
        "elapsed_s,latency_ms",
        lambda t, a, b, url: f"{t / 1000 - EPOCH_S:.3f},{a + b}",
    ),
    "users who come again": (
        "timestamp,user_id,operation,duration_ms",
        lambda t, a, b, url: f"{t},{t % 5},{url},{a + b}",
    ),
    "one time twice": (
        "date,unix,latency_ms",
        lambda t, a, b, url: (
            f"{datetime.fromtimestamp(t // 1000 + 7200, UTC):%c},{t // 1000},{a + b}"
        ),
    ),
    "a web server's date": (
        "time_local,request_time_ms",
        lambda t, a, b, url: f"[{datetime.fromtimestamp(t // 1000, UTC):%d/%b/%Y:%T %z}],{a + b}",
    ),
    "a counter beside a duration": (
        "got_ticks,put_ticks,BusyMs",
        lambda t, a, b, url: f"{(t % 10**7 + a + b) * 10**4},{t % 10**7 * 10**4},{a + b}",
    ),
    "a wall clock beside monotonic times": (
        "wall,queued,finished",
        lambda t, a, b, url: f"{t / 1000},{t % 10**8 * 1000},{(t % 10**8 + a + b) * 1000}",
    ),
    "names with slashes": (
        "/scan/sent_timestamp,/scan/seen_timestamp,MB/s",
        lambda t, a, b, url: f"{t * MS},{(t + a + b) * MS},{a}",
    ),
    "the digits of a date": (
        "send_time,recv_time",
        lambda t, a, b, url: ",".join(
            f"{datetime.fromtimestamp(ms // 1000, UTC):%Y%m%d%H%M%S}.{ms % 1000:03}"
            for ms in (t, t + a + b)
        ),
    ),
    "a row for each metric": (
        "metric,time,value,url",
        lambda t, a, b, url: "\n".join(
            f"{name},{t // 1000},{value:.6f},{label}"
            for name, value, label in [
                ("calls", 1, url),
                ("call_duration_ms", a + b, url),
                ("call_setup_ms", a, url),
                ("call_transfer_ms", b, url),
                ("users", 5, ""),
            ]
        ),
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_row_is_a_request(read, save, layout, seed):
    rows = requests([12, 60, 900][seed], seed)
    stream = read(save(table(*LAYOUTS[layout], rows)))
    assert totals(stream) == sorted(sum(parts) * MS for _, parts, _ in rows)
    assert stream["warnings"] == []


def test_parts_that_sum_to_the_total_are_hops(whylate, save):
    rows = requests()
    path = save(table(*LAYOUTS["a sum"], rows))
    (slow,) = whylate.json("explain", path, "--id", 8)["messages"]
    assert [(hop["to"], hop["ns"]) for hop in slow["hops"]] == [
        ("x_ms.end", rows[7][1][0] * MS),
        ("z_ms.end", rows[7][1][1] * MS),
    ]


def test_durations_that_always_miss_the_total_by_one_are_not_its_parts(read, save):
    path = save(
        table("at,took,wait,delay", lambda t, a, b, url: f"{t},{a + b + 1},{a},{b}", requests())
    )
    assert {record["event"] for record in read(path)["records"]} == {"at", "end"}


def test_labels_say_what_is_slow(whylate, save):
    path = save(table(*LAYOUTS["a stated unit"], requests(2000)))
    assert "/report" in whylate("summary", path).stdout


def test_a_duration_that_ends_at_the_time_begins_before_it(read, save):
    rows = requests()
    starts = read(save(table(*LAYOUTS["an end"], rows)))["records"]
    assert [r["ns"] for r in starts if r["event"] == "start"] == [t * MS for t, _, _ in rows]


def test_the_step_between_rows_is_the_frame_time(read, save):
    chance = random.Random(2)
    steps = [chance.randrange(8000, 9000) + 40_000 * (n == 4) for n in range(30)]
    lines = [
        f"{sum(steps[: n + 1]) / 1e6:.6f},{chance.randrange(12000, 13000) / 1e3},{step / 1e3}\n"
        for n, step in enumerate(steps)
    ]
    stream = read(save("Seconds,ShownMs,FrameMs\n" + "".join(lines)))
    assert totals(stream) == sorted(step * 1000 for step in steps)


def test_durations_that_grow_with_a_backlog_are_no_times(read, save):
    lines = []
    for n in range(12):
        arrival, end, delay = (n + 9) * 10**8 + n % 3, (n + 5) * 4 * 10**9, (n * 38 + 10) * 10**8
        lines.append(f"{n},{arrival},{end},{end - arrival},{delay},{delay + 2 * 10**8}\n")
    stream = read(save("id,arrival,end,latency,queue_delay,first\n" + "".join(lines)))
    assert stream["time_columns"] == "arrival, end"
    assert stream["warnings"] == []


def counter(start, step, total, count=30):
    lines = [f"{n},{start + n * step},{start + n * step + total + n % 7}\n" for n in range(count)]
    return "id,send,recv\n" + "".join(lines)


@pytest.mark.parametrize(
    ("text", "readings", "flags", "least_ns"),
    [
        (counter(1_500 * 10**9, 10**6, 30_000), ["ms", "ns"], {"time_unit": "ns"}, 30_000),
        (counter(1_600 * 10**12, 10**8, 2 * MS), ["us", "ns"], {"time_unit": "us"}, 2 * 10**9),
        (counter(2_100 * 10**6, 10**5, 5000), ["s", "ns"], {"time_unit": "100ns"}, 500_000),
        (counter(0, 1000, 400), ["ns", "us"], {"time_unit": "2GHz"}, 200),
        (
            counter(9 * 10**12, 10**6, 3000).replace("send,recv", "tsc0,tsc1"),
            ["cycles"],
            {"time_unit": "3GHz"},
            1000,
        ),
        (
            f"t,latency\n{EPOCH_S}.25,43.5\n{EPOCH_S + 900}.5,50\n",
            ["ms", "us"],
            {"duration_unit": "us"},
            43_500,
        ),
        (counter(1_728 * 10**12, 10**6, 30_000), ["us", "ns"], {"time_unit": "ns"}, 30_000),
        ("took_125us\n43\n50\n", ["125", "us"], {"duration_unit": "125us"}, 43 * 125_000),
        ("took\n1:30\n75:02\n", ["minutes", "hours"], {"duration_unit": "min"}, 90 * 10**9),
        ("took\n1:30\n75:02\n", ["minutes", "hours"], {"duration_unit": "h"}, 5400 * 10**9),
        ("latency\n43\n50\n", ["ms", "us"], {"duration_unit": "s"}, 43 * 10**9),
    ],
)
def test_two_plausible_readings_are_a_doubt(read, save, text, readings, flags, least_ns):
    (warning,) = read(save(text))["warnings"]
    assert set(readings) <= set(warning.replace(",", " ").replace(";", " ").split())
    assert "--" + next(iter(flags)).replace("_", "-") in warning
    settled = read(save(text), **flags)
    assert settled["warnings"] == []
    assert totals(settled)[0] == least_ns


def test_a_counter_of_any_rate_is_measured_by_a_duration(read, save):
    rows = requests()
    line = lambda t, a, b, url: f"{t % 10**7 * 2_400_000},{(t % 10**7 + a + b) * 2_400_000},{a + b}"  # noqa: E731
    stream = read(save(table("start_tsc,end_tsc,latency_ms", line, rows)))
    assert totals(stream) == pytest.approx(sorted(sum(p) * MS for _, p, _ in rows), abs=2)
    assert stream["warnings"] == []


def test_the_digits_of_a_clock_run_through_a_minute(read, save):
    def digits(ms):
        return f"{datetime.fromtimestamp(ms // 1000, UTC):%H%M%S}.{ms % 1000:03}"

    starts = range(EPOCH_S * 1000 - 2010, EPOCH_S * 1000 + 2000, 100)
    text = "send_time,recv_time\n" + "".join(f"{digits(t)},{digits(t + 30)}\n" for t in starts)
    assert set(totals(read(save(text)))) == {30 * MS}


def test_the_flag_chooses_among_durations(read, save):
    rows = requests()
    path = save(table(*LAYOUTS["no time"], rows))
    assert totals(read(path, duration_column="db_ms")) == sorted(b * MS for _, (_, b), _ in rows)


def test_a_request_without_its_duration_is_incomplete(whylate, save):
    path = save(table(*LAYOUTS["a stated unit"], requests()) + f"{iso(EPOCH_S * 1000)},/x,\n")
    summary = whylate.json("summary", path)
    assert (summary["complete"], summary["incomplete"]) == (60, 1)


@pytest.mark.parametrize(
    "text",
    [
        "$timescale 1 ns $end\n$var wire 1 ! clk $end\n" + "#10\n1!\nb0101 2\n#20\n0!\n" * 30,
        "".join(
            f"{n}000: system.cpu: fetched {n * 4} bytes{' again' * (n % 2)}\n" for n in range(40)
        ),
        "".join(f"2024-07-26 17:46:{n:02}.5 INFO request {n % 7} is done\n" for n in range(40)),
        "".join(f"2024-07-26 17:46:{n:02},500 - INFO - took {n} ms\n" for n in range(40)),
        "  time  task name  run time\n------  ---------  --------\n"
        + "".join(f"{5000 + n / 100:.6f} worker[{n % 3}] 0.{n + 500}\n" for n in range(20)),
        '{\n  "name": "run",\n  "limits": {\n    "start": 5,\n    "end": 9\n  }\n}\n',
        "table,mcs,p0,p1\n"
        + "".join(f"{n // 20},{n % 20},0.{n % 7},0.{n % 7}1\n" for n in range(60)),
        "time,colour,size\n"
        + "".join(f"{EPOCH_S + n},{'rgb'[n % 3]},{n % 4}\n" for n in range(60)),
    ],
)
def test_what_is_no_table_of_times_is_not_answered_as_one(whylate, save, text):
    assert whylate("summary", save(text), status=2).stdout == ""


def test_numbered_columns_are_segments_and_attempts(whylate, save):
    header = "id,send_ms,seg.0.air.0.t_ms,seg.0.air.1.t_ms,seg.0.rlc.t_ms,"
    header += "seg.1.air.0.t_ms,seg.1.air.1.t_ms,seg.1.rlc.t_ms,recv_ms\n"
    usual = [0, 5, None, 6, None, None, None, 8]
    odd = {3: [0, 5, None, 6, 45, None, 46, 48], 5: [0, 5, 25, 26, 10, None, 11, 28]}
    lines = [
        ",".join([str(n), *("" if t is None else str(n * 100 + t) for t in odd.get(n, usual))])
        for n in range(40)
    ]
    path = save(header + "\n".join(lines) + "\n")
    assert len(whylate.json("summary", path)["hops"]) == 5
    verdicts = [m["verdict"] for m in whylate.json("explain", path, "--worst", 2)["messages"]]
    assert [(v["cause"], v["cause_ns"]) for v in verdicts] == [
        ("segmentation", 40 * MS),
        ("retry", 20 * MS),
    ]


def test_the_uplink_has_a_dozen_hops_and_ids_that_repeat(whylate, data):
    path = data / "edaf" / "uplink.csv"
    assert len(whylate.json("summary", path)["hops"]) == 13
    assert whylate.json("explain", path)["messages"][0]["verdict"]["cause"] == "segmentation"
    assert whylate.json("info", path)["properties"]["ids_repeated"] == str(479 - 410)


@pytest.mark.parametrize(
    ("name", "count", "slowest", "total_ns", "is_clear"),
    [
        ("presentmon-qpc.csv", 357, "192", 417_977_400, True),
        ("jmeter.jtl", 599, "257", 3531 * MS, True),
        ("apachebench.tsv", 10, "9", 247 * MS, False),
        ("k6.csv", 4, "1", 245_591_442, True),
        ("llmservingsim-cxl.csv", 10, "1", 11_764_747_225, True),
        ("vllm-requests.jsonl", 300, "bench-299", 154_446_827_166, True),
    ],
)
def test_public_tables(whylate, data, name, count, slowest, total_ns, is_clear):
    path = data / "tables" / name
    summary = whylate.json("summary", path)
    assert (summary["complete"], summary["total"]["max_ns"]) == (count, total_ns)
    assert whylate.json("explain", path, "--id", slowest)["messages"][0]["total_ns"] == total_ns
    assert (whylate("info", path).stderr == "") == is_clear


def test_ticks_are_shown_as_ticks_and_check_refuses_to_judge_them(whylate, save):
    path = save(counter(6 * 10**17, 10**6, 20_000).replace("send,recv", "send_ticks,recv_ticks"))
    for command in ("summary", "explain"):
        result = whylate(command, path)
        head = "In table.csv, a row is a message, timed by send_ticks, recv_ticks"
        assert result.stdout.startswith(head)
        assert "20,006 ticks" in result.stdout
        assert "µs" not in result.stdout
        assert (result.stdout + result.stderr).count("--time-unit 100ns") == 1
    assert "--time-unit" in whylate("check", path, "-b", "max=1s", status=2).stderr
    whylate("check", path, "-b", "max=3ms", "--time-unit", "100ns")
    whylate("check", path, "-b", "max=2ms", "--time-unit", "100ns", status=1)


def test_check_refuses_to_judge_a_counter_that_may_be_a_date(whylate, save):
    path = save(counter(1_500 * 10**9, 10**6, 30_000))
    assert "cannot be judged" in whylate("check", path, "-b", "max=1h", status=2).stderr
    assert [d["name"] for d in whylate.json("summary", path)["doubts"]] == ["unknown_unit"]


def test_picoseconds_are_kept(whylate, save):
    lines = [f"{n},{n * 10_300},{n * 10_300 + (900 if n == 7 else 400)}\n" for n in range(50)]
    (worst,) = whylate.json("explain", save("id,send_ps,recv_ps\n" + "".join(lines)))["messages"]
    assert (worst["id"], worst["total_ps"]) == ("7", 900)


TOOK = [20 + n * 17 % 31 + 1400 * (n == 9) for n in range(30)]


def listed(header, line):
    return header + "\n" + "".join(line(n, took) + "\n" for n, took in enumerate(TOOK))


@pytest.mark.parametrize(
    ("name", "unit_ns"),
    [
        ("Wait (mS)", MS),
        ("took_nSec", 1),
        ("tookMicroSecs", 1000),
        ("delay in milli-seconds", MS),
        ("latency_p99_s", 10**9),
        ("took_n_seconds", 10**9),
        ("wait_10us", 10_000),
        ("Elapsed (100 ns)", 100),
        ("latency_p100ms", MS),
        ("Wait (125 us)", 125_000),
        ("took [0.5ms]", 500_000),
        ("latencyus", 1000),
        ("MSRUNTIME", MS),
        ("took_min", 60 * 10**9),
        ("Run time [h]", 3600 * 10**9),
    ],
)
def test_a_unit_in_a_name_is_read_whole(read, save, name, unit_ns):
    stream = read(save(listed(f"id,{name}", lambda n, took: f"{n},{took}")))
    assert totals(stream) == sorted(took * unit_ns for took in TOOK)
    assert stream["warnings"] == []


def test_a_minimum_is_not_in_minutes(read, save):
    path = save(listed("latency_min,latency_max", lambda n, took: f"{took},{took * 2}"))
    assert totals(read(path, duration_column="latency_min"))[0] < 60 * 10**9


def test_a_duration_is_finer_than_dates_in_whole_seconds(read, save):
    def line(n, took):
        start = EPOCH_S * 1000 + n * 2300
        return f"{iso(start + took)[:19]},{iso(start)[:19]},{took}"

    stream = read(save(listed("closed,opened,took_ms", line)))
    assert totals(stream) == sorted(took * MS for took in TOOK)
    assert (stream["time_columns"], stream["warnings"]) == ("opened", [])


@pytest.mark.parametrize("lag", [lambda n: 300 + n, lambda n: 5000])
def test_a_duration_that_contradicts_the_dates_is_refused(read, save, lag):
    def line(n, took):
        start = EPOCH_S * 1000 + n * 2301
        return f"{iso(start)},{iso(start + lag(n))},{took}"

    path = save(listed("seen,stored,took_ms", line))
    assert "--duration-column 'took_ms'" in read(path, status=2)
    assert totals(read(path, duration_column="took_ms")) == sorted(took * MS for took in TOOK)
    assert read(path, duration_column="none")["warnings"] == []


def test_the_total_of_a_part_is_not_taken_silently(read, save):
    text = listed("id,db_latency_ms,response_ms", lambda n, took: f"{n},{5 + n * 3 % 7},{took}")
    assert totals(read(save(text))) == sorted(took * MS for took in TOOK)
    stream = read(save(text.replace("response", "page")))
    assert totals(stream) == sorted(took * MS for took in TOOK)
    assert "--duration-column 'page_ms'" in stream["warnings"][0]


@pytest.mark.parametrize("label", ["", "Gesamt", "All 30"])
def test_a_last_row_with_the_sum_is_left_out(read, save, label):
    text = listed("job,took_ms", lambda n, took: f"j{n},{took}")
    stream = read(save(f"{text}{label},{sum(TOOK)}\n"))
    assert totals(stream) == sorted(took * MS for took in TOOK)
    assert "line 32 is a total" in stream["warnings"][0]
    assert len(totals(read(save(f"{text}j30,{sum(TOOK) + 1}\n")))) == 31


@pytest.mark.parametrize("spell", ["{}e2", "00{}.50"])
def test_an_id_that_looks_like_another_number_is_kept(whylate, save, spell):
    path = save(listed("id,took_ms", lambda n, took: f"{spell.format(n + 10)},{took}"))
    assert whylate.json("explain", path)["messages"][0]["id"] == spell.format(19)


@pytest.mark.parametrize("second", ["id,size,took_ms", "id,took_us,size", "id,took_ms,size,more"])
def test_a_second_header_that_differs_is_refused(read, save, second):
    first, other = (
        listed(header, lambda n, took: f"{n},{took},64") for header in ("id,took_ms,size", second)
    )
    assert "line 32 is a second header" in read(save(first + other), status=2)
    assert len(totals(read(save(first + first)))) == 60


def test_the_files_own_date_tells_a_date_from_an_uptime(read, save):
    path = save(counter(1_728 * 10**12, 10**6, 30_000))
    os.utime(path, (1_728_003_600, 1_728_003_600))
    stream = read(path)
    assert (totals(stream)[0], stream["warnings"]) == (30 * MS, [])


@pytest.mark.parametrize(
    ("name", "cells", "seconds"),
    [
        ("took", ["0:01.25", "12:03,5", "61:00.0"], [1.25, 723.5, 3660]),
        ("took", ["1:30", "1:02:03", "1-02:00:00"], [90, 3723, 93_600]),
        ("took", ["25:00:00", "1 day, 2:00:00.5", "2.00:00:01"], [90_000, 93_600.5, 172_801]),
        ("took (mm:ss)", ["1:30", "75:02"], [90, 4502]),
        ("took (h:mm)", ["1:30", "25:02"], [5400, 90_120]),
    ],
)
def test_durations_as_a_stopwatch_shows_them(read, save, name, cells, seconds):
    stream = read(save(f"job;{name}\n" + "".join(f"j{n};{c}\n" for n, c in enumerate(cells))))
    assert (totals(stream), stream["warnings"]) == ([s * 10**9 for s in seconds], [])


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_protobuf_leaves_out_a_half_that_is_zero(read, save):
    def split(ms):
        return {k: v for k, v in (("seconds", ms // 1000), ("nanos", ms % 1000 * MS)) if v}

    spent = [*TOOK, 2000]
    rows = [{"at": split(EPOCH_S * 1000 + n * 250), "took": split(t)} for n, t in enumerate(spent)]
    stream = read(save(json_lines(rows)))
    assert (totals(stream), stream["warnings"]) == (sorted(took * MS for took in spent), [])


@pytest.mark.parametrize("label", [30, None, "Total"])
@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_a_sum_is_left_out_in_every_form(read, save, label, form):
    jobs = [*(f"j{n}" if label == "Total" else n for n in range(30)), label]
    rows = [{"job": j, "took_ms": t} for j, t in zip(jobs, [*TOOK, sum(TOOK)], strict=True)]
    text = "job,took_ms\n" + "".join(f"{r['job']},{r['took_ms']}\n" for r in rows)
    path = save(json_lines(rows) if form == "json" else text)
    if form == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    stream = read(path)
    assert totals(stream) == sorted(took * MS for took in TOOK)
    assert "is a total" in stream["warnings"][0]


def test_a_request_with_a_date_is_no_sum(read, save):
    rows = [f"{EPOCH_S + n},{took}\n" for n, took in enumerate([*TOOK, sum(TOOK)])]
    assert len(totals(read(save("at,took_ms\n" + "".join(rows))))) == 31


def test_one_comma_among_whole_numbers_is_no_decimal_mark_for_sure(read, save):
    path = save(listed("job;took_ms", lambda n, took: f"j{n};{took:,}"))
    assert "--decimal-mark" in read(path, status=2)
    assert totals(read(path, decimal_mark="point"))[-1] == max(TOOK) * MS
    stream = read(save(listed("job;took_ms", lambda n, took: f"j{n};{took % 999},125")))
    assert (totals(stream)[0], stream["warnings"]) == (min(TOOK) * MS + 125_000, [])


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_presentmon_in_another_letter_case(whylate, save, data, case):
    header, rows = (data / "tables/presentmon-qpc.csv").read_text().split("\n", 1)
    summary = whylate.json("summary", save(f"{case(header)}\n{rows}"))
    assert (summary["total"]["max_ns"], summary["doubts"]) == (417_977_400, [])


def test_jmeters_slow_url_is_named_though_a_stall_fills_the_tail(whylate, data):
    findings = whylate.json("summary", data / "tables/jmeter.jtl")["telling_fields"]
    assert [f["value"] for f in findings] == ["DDAAccountDetails_Party9_DDA_DDA"]


@pytest.mark.parametrize("seed", range(4))
def test_a_stall_blames_no_url(whylate, save, seed):
    chance = random.Random(seed)
    rows = [
        f"{EPOCH_S * 1000 + n * 9},/p{chance.randrange(6)},"
        f"{chance.expovariate(0.02) + 3000 * (n < 60):.1f}\n"
        for n in range(600)
    ]
    assert whylate.json("summary", save("at,url,took_ms\n" + "".join(rows)))["telling_fields"] == []


def test_times_from_the_start_of_a_request_are_no_clock(read, save):
    def line(n, took):
        return ",".join(f"{part * took / 1000:.6f}" for part in (0.1, 0.101, 0.9, 1))

    path = save(listed("time_connect,time_sent,time_startreply,time_total", line))
    assert totals(read(path, duration_unit="s")) == sorted(took * MS for took in TOOK)


def test_a_log_of_a_web_server_with_its_fields_announced(read, save):
    head = "#Software: a server\n#Version: 1.0\n#Fields: date time method path time-taken"
    path = save(listed(head, lambda n, took: f"2024-07-26 17:46:{n:02} GET /p{n % 3} {took}"))
    assert totals(read(path, duration_unit="ms")) == sorted(took * MS for took in TOOK)


def test_without_a_header_the_numbers_that_scatter_are_suggested(read, save):
    def line(n, took):
        return f"{(EPOCH_S * 1000 + (n ^ 1) * 90) * MS},200,{took * MS + n},/p{n % 3}"

    path = save(listed("", line))
    assert "--duration-column 'column3'" in read(path, status=2)
    assert [ns // MS for ns in totals(read(path, duration_column="column3"))] == sorted(TOOK)


def test_when_a_line_was_stored_is_not_silently_its_end(read, save):
    def line(n, took):
        start = EPOCH_S * 1000 + n * 2301
        return f"{iso(start)},{iso(start + 9000 + n * 77)},{took}ms"

    assert "'latency'" in read(save(listed("seen,stored,latency", line)), status=2)
