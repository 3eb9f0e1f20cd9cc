"""A unit or a total is taken without a doubt only on evidence. Each table has a known truth."""

import heapq
import random

import pytest

pytestmark = pytest.mark.sanitized

EPOCH_MS = 1_722_015_960_000
MS = 10**6
UNITS_NS = {"ns": 1, "us": 1000, "ms": MS}


def totals(stream):
    times = {}
    for record in stream["records"]:
        if record["kind"] == 0:
            times.setdefault(record["id"], []).append(record["ns"])
    return sorted(max(each) - min(each) for each in times.values())


def arrivals(seed, count=300, gap_ms=50):
    """Start, duration and thread of requests that come by chance, in ms."""
    chance = random.Random(seed)
    start, rows = 0.0, []
    for _ in range(count):
        start += chance.expovariate(1 / gap_ms)
        rows.append((int(start), 1 + int(chance.lognormvariate(3, 0.6)), chance.randrange(8)))
    return rows


def closed_loop(seed, threads):
    """The same for threads that pause a little after each reply."""
    chance = random.Random(seed)
    free, rows = [(n, n) for n in range(threads)], []
    for _, took, _ in arrivals(seed):
        start, thread = heapq.heappop(free)
        rows.append((start, took, thread))
        heapq.heappush(free, (start + took + chance.randrange(100, 120), thread))
    return rows


EVIDENCE = {
    "written when they end": lambda seed: sorted(
        arrivals(seed, gap_ms=3), key=lambda r: r[0] + r[1]
    ),
    "threads": lambda seed: closed_loop(seed, 8),
    "one loop": lambda seed: closed_loop(seed, 1),
    "stamped at the end": lambda seed: [(t + d, d, n) for t, d, n in closed_loop(seed, 1)],
}


def table(rows, unit, clock=lambda ms: EPOCH_MS + ms):
    lines = [f"{clock(t)},{round(took * MS) // UNITS_NS[unit]},T-{n}\n" for t, took, n in rows]
    return "timestamp,latency,thread\n" + "".join(lines)


@pytest.mark.parametrize("unit", UNITS_NS)
@pytest.mark.parametrize("evidence", EVIDENCE)
def test_the_rows_measure_a_duration(read, save, evidence, unit):
    rows = EVIDENCE[evidence](UNITS_NS[unit])
    stream = read(save(table(rows, unit)))
    assert (totals(stream), stream["warnings"]) == (sorted(r[1] * MS for r in rows), [])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "order",
    [list, lambda rows: sorted(rows, key=lambda r: r[1]), lambda rows: rows[::-1]],
    ids=["by start", "by duration", "latest first"],
)
def test_microseconds_beside_milliseconds_are_a_doubt(read, save, order, seed):
    rows = order(arrivals(seed, [12, 60, 300][seed]))
    path = save(table([(t, took / 10, n) for t, took, n in rows], "us"))
    for flags in ({}, {"time_unit": "ms"}):
        (warning,) = read(path, **flags)["warnings"]
        assert "--duration-unit" in warning
    stream = read(path, duration_unit="us")
    assert (totals(stream), stream["warnings"]) == (sorted(r[1] * MS // 10 for r in rows), [])


@pytest.mark.parametrize(
    "line",
    [
        lambda t, took: f"{(EPOCH_MS + t) / 1000},{took / 8}",
        lambda t, took: f"{5 * 10**14 + t * MS},{took * 1000}",
    ],
)
def test_other_times_lend_no_unit(whylate, save, line):
    path = save("timestamp,latency\n" + "".join(line(t, d) + "\n" for t, d, _ in arrivals(1)))
    assert "--duration-unit" in whylate("check", path, "-b", "max=1h", status=2).stderr


@pytest.mark.parametrize("units", [["us"], ["us", "ms", "ns"]])
@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("ts,latency,unit", "{0},{1},{2}"),
        ("ts,latency,Latency Unit", "{0},{1},{2}"),
        ("ts,duration,time_unit", "{0},{1},{2}"),
        ("ts,metric,value,unit", "{0},latency,{1},{2}\n{0},size,7,bytes"),
    ],
)
def test_a_column_gives_the_unit(read, save, header, line, units):
    rows = [(t, took, units[n % len(units)]) for t, took, n in arrivals(1, 40, 500)]
    lines = [line.format(EPOCH_MS + t, d * MS // UNITS_NS[unit], unit) for t, d, unit in rows]
    stream = read(save("\n".join([header, *lines, ""])))
    assert (totals(stream), stream["warnings"]) == (sorted(r[1] * MS for r in rows), [])


def beside(name, value):
    rows = arrivals(1, 60)
    lines = [f"{EPOCH_MS + t},{value(took, n)},{took}\n" for t, took, n in rows]
    return f"ts,{name},latency_ms\n" + "".join(lines), sorted(r[1] * MS for r in rows)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_latency_ms", lambda took, n: 500),
        ("latency_slo_ms", lambda took, n: 500 + n % 2 * 300),
        ("latency_target_ms", lambda took, n: 500 + n % 2 * 300),
        ("p99_latency_ms", lambda took, n: 500 + n),
        ("gpu_total_ms", lambda took, n: took * 8),
        ("audio_duration_s", lambda took, n: took / 4),
    ],
)
def test_the_plain_name_is_the_total_and_not_the_longest(read, save, name, value):
    text, truth = beside(name, value)
    stream = read(save(text))
    assert (totals(stream), stream["warnings"]) == (truth, [])


def written(header, line, rows=None):
    rows = rows or arrivals(1)
    lines = [line(t, took, n) + "\n" for t, took, n in rows]
    return header + "\n" + "".join(lines), sorted(r[1] * MS for r in rows)


UNSETTLED = {
    "ts,cache_age_s": (lambda t, d, n: f"{EPOCH_MS + t},{d / 1000}", "cache_age_s"),
    'ts,"age, b (ms)"': (lambda t, d, n: f"{EPOCH_MS + t},{d}", "2"),
    "ts,p50_ms,p99_ms": (lambda t, d, n: f"{EPOCH_MS + t},{d / 2},{d}", "p99_ms"),
    "ts,cpu_ms,gpu_ms": (lambda t, d, n: f"{EPOCH_MS + t},{n * 3},{d}", "gpu_ms"),
    "ts,latency_ms,duration_s": (lambda t, d, n: f"{EPOCH_MS + t},{d},{n / 9999}", "latency_ms"),
}


@pytest.mark.parametrize("header", UNSETTLED)
def test_an_unsettled_total_is_refused_with_a_flag_that_works(read, save, header):
    line, flag = UNSETTLED[header]
    text, truth = written(header, line)
    assert f"--duration-column '{flag}'" in read(save(text), status=2)
    stream = read(save(text), duration_column=flag)
    assert (totals(stream), stream["warnings"]) == (truth, [])


SETTLED = {
    "ts,tx_packets,rx_packets,rtt_ms": lambda t, d, n: (
        f"{EPOCH_MS + t},{9 * MS + t + n},{9 * MS + t - n},{d}"
    ),
    "request_time_ns,response_time_ns": lambda t, d, n: (
        f"{(86_400_000 + t) * MS},{(86_400_000 + t + d) * MS}"
    ),
    "ts,attr.cpuNanos,attr.durationMillis": lambda t, d, n: f"{EPOCH_MS + t},{d * 300_000 + n},{d}",
    "ts,a_tokens,b_tokens,total_tokens,latency_ms": lambda t, d, n: (
        f"{EPOCH_MS + t},{n},{t % 97},{n + t % 97},{d}"
    ),
    "memory,t0_us,t1_us": lambda t, d, n: f"{1500 * MS + t * 9},{t * 1000},{(t + d) * 1000}",
    "capture,publish,cpu_ms": lambda t, d, n: f"{EPOCH_MS + t},{EPOCH_MS + t + d},{d / 2}",
    "ts,url,inference_ms": lambda t, d, n: f"{EPOCH_MS + t},/p{n},{d}",
    "test,seconds": lambda t, d, n: f"t{t},{d / 1000}",
    "ts,cache_age_s,exposure_us,render_ms": lambda t, d, n: f"{EPOCH_MS + t},{t % 997},500,{d}",
    "ts,ping_ms,jitter_ms": lambda t, d, n: f"{EPOCH_MS + t},{d},{n}",
    "frame_ms,cpu_ms,gpu_ms": lambda t, d, n: f"{d},{d / (2 + n)},{d / 2}",
    "cpu_time_ms,wall_time_ms": lambda t, d, n: f"{d * (n + 1) / 9},{d}",
    "operation,size,time_ms": lambda t, d, n: f"op{t % 3},{10**n},{d}",
    "ts,query_time": lambda t, d, n: f"{EPOCH_MS + t},00:00:00.{d:03}",
    "send_ms,recv_ms": lambda t, d, n: f"{t / 10**4},{t / 10**4 + d:.4f}",
}


@pytest.mark.parametrize("header", SETTLED)
def test_other_numbers_do_not_displace_the_total(read, save, header):
    text, truth = written(header, SETTLED[header])
    stream = read(save(text))
    assert (totals(stream), stream["warnings"]) == (truth, [])


def test_the_pace_of_the_rows_bears_out_an_unknown_name(read, save):
    text, truth = written("ts,infer_ms", lambda t, d, n: f"{EPOCH_MS + t},{d}", closed_loop(1, 1))
    stream = read(save(text))
    assert (totals(stream), stream["warnings"]) == (truth, [])


@pytest.mark.parametrize("latency", [False, True])
def test_the_step_to_the_next_row_is_the_total_unless_a_latency_is_named(read, save, latency):
    took = [200 + d for _, d, _ in arrivals(1)]
    lines = [
        f"{sum(took[:n])},{sum(took[:n])},{d},{d * 7 % 500},{d - 150}\n" for n, d in enumerate(took)
    ]
    header = f"begin_ms,animation_ms,frame_ms,gpu_ms,{'latency_ms' if latency else 'cpu_ms'}\n"
    stream = read(save(header + "".join(lines)))
    assert totals(stream) == sorted((d - 150 * latency) * MS for d in took)
    assert (stream["records"][0]["ns"], stream["warnings"]) == (0, [])


@pytest.mark.parametrize("name", ["cache_ttl_s", "rate_mb_s", "tokens_per_sec"])
def test_a_setting_or_a_rate_is_no_duration(read, save, name):
    text = f"ts,{name}\n" + "".join(f"{EPOCH_MS + t},{took}\n" for t, took, _ in arrivals(1))
    assert "no column like a duration" in read(save(text), status=2)


def test_a_rate_is_not_shown_in_seconds(whylate, save):
    lines = [f"{took},{9000 // took}\n" for _, took, _ in arrivals(1, 600)]
    shown = whylate("summary", save("latency_ms,bytes_per_s\n" + "".join(lines))).stdout
    assert shown.split("bytes_per_s at start has a median of ")[1].split()[1] == "in"


@pytest.mark.parametrize("by", [0, 1], ids=["in order of ids", "in order of creation"])
def test_a_row_stays_one_message_though_created_out_of_turn(whylate, save, by):
    chance = random.Random(1)
    rows = [(n, EPOCH_MS - chance.randrange(10**6), EPOCH_MS + n * 50) for n in range(1, 400)]
    rows.append((0, EPOCH_MS - 1, EPOCH_MS + 30_000))
    lines = [f"{n},{made},{at},{at + 20}\n" for n, made, at in sorted(rows, key=lambda r: r[by])]
    summary = whylate.json("summary", save("id,created_ms,sent_ms,done_ms\n" + "".join(lines)))
    assert (summary["complete"], summary["incomplete"], summary["doubts"]) == (400, 0, [])


def test_a_date_that_keeps_no_pace_is_not_silently_a_stage(read, save):
    chance = random.Random(1)
    rows = [(EPOCH_MS - chance.randrange(10**9), EPOCH_MS + t, d) for t, d, _ in arrivals(1)]
    path = save("joined_ms,sent_ms,done_ms\n" + "".join(f"{j},{t},{t + d}\n" for j, t, d in rows))
    assert '"joined_ms" keeps no pace' in read(path, status=2)
    stream = read(path, time_columns="sent_ms,done_ms")
    assert (totals(stream), stream["warnings"]) == (sorted(r[2] * MS for r in rows), [])


def test_taken_is_a_stage_or_a_duration_by_its_values(read, save):
    rows = [(100 * n, 3 + n * 7 % 5) for n in range(50)]
    path = save("sent_ms,taken_ms,done_ms\n" + "".join(f"{t},{t + 1},{t + d}\n" for t, d in rows))
    assert totals(read(path)) == sorted(d * MS for _, d in rows)
    path = save("sent_ms,taken_ms\n" + "".join(f"{t},{d}\n" for t, d in rows))
    assert totals(read(path)) == sorted(d * MS for _, d in rows)


def test_a_first_stage_that_a_backlog_leaves_behind_is_not_silently_dropped(read, save):
    rows = [(n * 31, n * 90 + 5, n * 90 + 6 + n % 5) for n in range(50)]
    path = save("taken_up_ms,done_ms,put_ms\n" + "".join(f"{b},{c},{a}\n" for a, b, c in rows))
    assert '"put_ms" may be a time' in read(path, status=2)
    assert totals(read(path, time_columns="*")) == sorted((c - a) * MS for a, _, c in rows)


def phases(count, seed=1):
    chance = random.Random(seed)
    return [(1 + chance.randrange(9), 5 + chance.randrange(60)) for _ in range(count)]


@pytest.mark.parametrize("count", [2, 3, 5, 300])
@pytest.mark.parametrize(
    "order",
    [list, lambda rows: sorted(rows, key=lambda r: r[0])],
    ids=["by chance", "behind a backlog"],
)
@pytest.mark.parametrize(
    ("header", "line", "unit_ns"),
    [
        ("queue_ms,service_ms", "{1},{2}", MS),
        ("ts,queue_us,service_ms", "{0},{1}000,{2}", MS),
        ("ts,Wait (min),Handling (min)", "{0},{1},{2}", 60_000 * MS),
    ],
)
def test_phases_without_a_total_follow_one_another(read, save, header, line, unit_ns, order, count):
    rows = order(phases(count))
    lines = [line.format(EPOCH_MS + n * 977, *row) for n, row in enumerate(rows)]
    stream = read(save("\n".join([header, *lines, ""])))
    assert (totals(stream), stream["warnings"]) == (sorted(sum(r) * unit_ns for r in rows), [])
    assert " + ".join(header.split(",")[-2:]) in stream["read_as"]


@pytest.mark.parametrize(
    ("header", "line", "flag"),
    [
        ("read_ms,write_ms", "{a},{b}", "read_ms,write_ms"),
        ("queue_ms,sojourn_ms", "{b},{whole}", "sojourn_ms"),
        ("wait_ms,processing_ms", "{b},{whole}", "processing_ms"),
    ],
)
def test_a_likely_total_is_a_doubt_with_a_flag_that_works(whylate, read, save, header, line, flag):
    rows = [(a * 4 + b % 2, b) for a, b in phases(300)]
    path = save("\n".join([header, *(line.format(a=a, b=b, whole=a + b) for a, b in rows), ""]))
    stream = read(path)
    assert totals(stream) == sorted(sum(row) * MS for row in rows)
    assert f"--duration-column '{flag}'" in stream["warnings"][0]
    whylate("check", path, "-b", "max=1h", status=2)
    assert read(path, duration_column=flag)["warnings"] == []


def test_durations_that_no_row_has_together_are_not_summed(read, save):
    lines = [f"{n},{a},\n" if n % 3 else f"{n},,{b}\n" for n, (a, b) in enumerate(phases(60))]
    assert "--duration-column" in read(save("id,read_ms,write_ms\n" + "".join(lines)), status=2)


def test_a_bare_total_is_time_only_if_it_varies_with_a_part(read, save):
    rows = phases(300)
    time = save("total,db_ms\n" + "".join(f"{a + b},{b}\n" for a, b in rows))
    assert read(time)["duration_column"] == "total"
    money = save("total,db_ms\n" + "".join(f"{a * 100},{b}\n" for a, b in rows))
    assert read(money)["duration_column"] == "db_ms"


def test_a_step_that_counts_the_rows_makes_no_times_of_durations(read, save):
    rows = phases(300)
    lines = [f"{n},{a},{a + b}\n" for n, (a, b) in enumerate(rows)]
    stream = read(save("step,data_time_ms,step_time_ms\n" + "".join(lines)))
    assert (totals(stream), stream["warnings"]) == (sorted(sum(r) * MS for r in rows), [])


@pytest.mark.parametrize("spread", [1, 50], ids=["in one order", "in any order"])
def test_the_durations_of_phases_are_not_their_times(read, save, spread):
    chance = random.Random(1)
    took = [[2, 30, 8][n % 3] + chance.randrange(1 + spread) for n in range(90)]
    lines = [f"{n // 3},{'abc'[n % 3]},{each}\n" for n, each in enumerate(took)]
    stream = read(save("run,phase,time_ms\n" + "".join(lines)))
    assert stream["read_as"].startswith("a row is a message that takes time_ms;")


@pytest.mark.parametrize("sent", [[0] * 5, [0, 0, 1, 1, 1], [0, 2, 4, 6, 8]])
@pytest.mark.parametrize("header", ["sent_ms,done_ms,cpu_time_ms", "cpu_ms,sent_ms,done_ms"])
def test_processor_time_that_rises_in_a_burst_is_no_stage(read, save, header, sent):
    cells = {"sent": sent, "done": [12, 25, 31, 44, 58], "cpu": [3, 5, 7, 10, 11]}
    rows = zip(*(cells[name.split("_")[0]] for name in header.split(",")), strict=True)
    stream = read(save(header + "\n" + "".join("{},{},{}\n".format(*row) for row in rows)))
    assert (stream["time_columns"], stream["warnings"]) == ("sent_ms, done_ms", [])


def test_another_column_that_rises_in_a_burst_is_a_doubt(read, save):
    path = save("sent_ms,done_ms,db_ms\n0,12,3\n0,25,4\n1,31,6\n1,44,7\n1,58,9\n")
    assert '"db_ms" keeps pace with no other time' in read(path)["warnings"][0]


@pytest.mark.parametrize("count", [3, 5, 300])
@pytest.mark.parametrize(
    "header",
    [
        "queue_in_ms,queue_out_ms",
        "decode_ms,inference_ms",
        "put_ms,gpu_ms",
        "cpu_done_ms,gpu_done_ms",
    ],
)
def test_times_that_are_named_after_work_stay_times(read, save, header, count):
    took = [a for a, _ in phases(count)]
    lines = [f"{n * 100 + 7},{n * 100 + 7 + each}\n" for n, each in enumerate(took)]
    stream = read(save(header + "\n" + "".join(lines)))
    assert (totals(stream), stream["warnings"]) == (sorted(each * MS for each in took), [])


@pytest.mark.parametrize("count", [4, 8, 20, 300])
def test_a_frame_that_waits_for_the_gpu_is_no_time_behind_it(read, save, count):
    rows = phases(count, seed=2)
    lines = [f"{n},{b + 1 + a / 8},{a / 2},{b}\n" for n, (a, b) in enumerate(rows)]
    stream = read(save("frame,frame_ms,cpu_ms,gpu_ms\n" + "".join(lines)))
    assert stream["read_as"].startswith("a row is a message that takes frame_ms;")


def test_a_phase_that_outlasts_a_short_run_is_no_stage(read, save):
    stream = read(save("arrival_ms,service_ms\n0,50\n10,80\n20,40\n30,70\n"))
    assert totals(stream) == [40 * MS, 50 * MS, 70 * MS, 80 * MS]


def test_a_few_rows_make_no_times_of_durations(read, save):
    assert totals(read(save("fetch_ms,render_ms\n30,21\n12,15\n"))) == [27 * MS, 51 * MS]
    path = save("fetch_ms,render_ms\n12,21\n14,5\n30,40\n31,9\n")
    assert '"fetch_ms" is a time or a duration' in read(path, status=2)
    assert totals(read(path, duration_column="fetch_ms,render_ms"))[-1] == 70 * MS


def test_a_stage_that_is_overtaken_in_a_few_rows_stays_a_time(read, save):
    rows = [(100, 160), (130, 135), (300, 320), (420, 450), (500, 510), (630, 670)]
    stream = read(save("sent_ms,decode_ms\n" + "".join(f"{a},{b}\n" for a, b in rows)))
    assert totals(stream) == sorted((b - a) * MS for a, b in rows)
