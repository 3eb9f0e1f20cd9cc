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
    ("name", "value", "is_doubt"),
    [
        ("max_latency_ms", lambda took, n: 500, False),
        ("latency_slo_ms", lambda took, n: 500 + n % 2 * 300, False),
        ("latency_target_ms", lambda took, n: 500 + n % 2 * 300, True),
        ("p99_latency_ms", lambda took, n: 500 + n, True),
        ("gpu_total_ms", lambda took, n: took * 8, True),
        ("audio_duration_s", lambda took, n: took / 4, True),
        ("duration_s", lambda took, n: 3 + n, True),
    ],
)
def test_the_longest_is_not_silently_the_total(read, save, name, value, is_doubt):
    text, truth = beside(name, value)
    stream = read(save(text))
    assert totals(stream) == truth
    assert [name in warning for warning in stream["warnings"]] == [True] * is_doubt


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
    (warning,) = read(path)["warnings"]
    assert '"joined_ms"' in warning
    stream = read(path, time_columns="sent_ms,done_ms")
    assert (totals(stream), stream["warnings"]) == (sorted(r[2] * MS for r in rows), [])
