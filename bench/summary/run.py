"""`whylate summary` beside DuckDB on the same records. Usage: run.py BUILD

DuckDB reads them from Parquet, on all CPUs, and answers less: p50, p99 and the maximum of each hop
and of the total. Its time is that of the query alone. The two answers are compared.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MESSAGES = 2_000_000
ROUNDS = 5
HARD_SHAPES = {
    "call": 200_000,
    "chain": 2_000,
    "merge": 20_000,
    "fan-out": 20_000,
    "endless": 300_000,
}
STAGES = ["produce", "enqueue", "dequeue", "send", "deliver"]
SPANS = [*zip(STAGES, STAGES[1:], strict=False), (STAGES[0], STAGES[-1])]
RUN_QUERY = """
import duckdb, json, sys, time
connection = duckdb.connect()
connection.execute("set enable_progress_bar = false")  # it would go to standard output
start = time.perf_counter()
row = connection.execute(sys.argv[1]).fetchone()
print(json.dumps([time.perf_counter() - start, row]))
"""


def query_on(parquet: Path) -> str:
    times = ", ".join(f"max(time_ns::BIGINT) FILTER (event = '{s}') AS \"{s}\"" for s in STAGES)
    spans = [f'"{end}" - "{start}"' for start, end in SPANS]
    answers = ", ".join(f"quantile_disc({span}, [0.5, 0.99]), max({span})" for span in spans)
    return f"SELECT {answers} FROM (SELECT {times} FROM '{parquet}' GROUP BY id)"


def measured(*command: object) -> tuple[str, float, float]:
    """Its output, its seconds, and its peak memory in MiB."""
    start = time.perf_counter()
    timed = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    result = subprocess.run(timed, capture_output=True, text=True, check=True)
    return result.stdout, time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024


def record(build: Path, capture: Path, program: str, *arguments: object) -> None:
    recorder = [build / "bin/whylate", "record", "--force", "--when-full=wait", "-o", capture]
    measured(*recorder, "--", build / "bench" / program, *arguments)


def time_hard_shapes(build: Path, capture: Path) -> None:
    print(f"\n{'Shape':10} {'size':>10} {'s':>6} {'MiB':>5}   ten times the size: s, MiB")
    for shape, size in HARD_SHAPES.items():
        costs = []
        for count in (size, 10 * size):
            record(build, capture, "hard_shapes", shape, count)
            _, seconds, mebibytes = measured(build / "bin/whylate", "summary", "--json", capture)
            costs.append(f"{seconds:6.3f} {mebibytes:5.0f}")
        print(f"{shape:10} {size:10,} {'   '.join(costs)}")


def largest_error(summary_text: str, query_text: str) -> float:
    summary = json.loads(summary_text)
    exact = json.loads(query_text)[1]
    if summary["complete"] != MESSAGES:
        sys.exit(f"summary counts {summary['complete']} messages")
    errors = []
    for i, ours in enumerate([*summary["hops"], summary["total"]]):
        (p50, p99), maximum = exact[2 * i : 2 * i + 2]
        if ours["max_ns"] != maximum:
            sys.exit(f"a maximum is {ours['max_ns']}, but DuckDB says {maximum}")
        errors += [abs(ours["p50_ns"] / p50 - 1), abs(ours["p99_ns"] / p99 - 1)]
    return float(max(errors))


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    whylate = build / "bin/whylate"
    with tempfile.TemporaryDirectory() as name:
        capture, longer, parquet = Path(name, "run"), Path(name, "long"), Path(name, "run.parquet")
        unfinished = Path(name, "unfinished")
        record(build, capture, "five_stages", MESSAGES)
        record(build, unfinished, "five_stages", MESSAGES, 1000)
        measured(whylate, "export", capture, "--format", "parquet", "-o", parquet)
        arms: dict[str, list[object]] = {
            "DuckDB": [sys.executable, "-c", RUN_QUERY, query_on(parquet)],
            "whylate summary": [whylate, "summary", "--json", capture],
            "whylate summary --threads 1": [whylate, "summary", "--json", "--threads=1", capture],
            "one in 1,000 unfinished": [whylate, "summary", "--json", unfinished],
            "whylate summary --no-causes": [whylate, "summary", "--json", "--no-causes", capture],
        }
        rounds = [{arm: measured(*arms[arm]) for arm in arms} for _ in range(ROUNDS)]
        seconds = {arm: statistics.median(one[arm][1] for one in rounds) for arm in arms}
        seconds["DuckDB"] = statistics.median(json.loads(one["DuckDB"][0])[0] for one in rounds)
        print(f"{'10 M records':32} {'s':>6} {'DuckDB ÷ it':>12} {'MiB':>6}")
        for arm in arms:
            ratio = seconds["DuckDB"] / seconds[arm]
            print(f"{arm:32} {seconds[arm]:6.3f} {ratio:12.2f} {rounds[0][arm][2]:6.0f}")
        record(build, longer, "five_stages", 10 * MESSAGES)
        _, long_seconds, long_mebibytes = measured(whylate, "summary", "--json", longer)
        print(f"{'whylate summary, 100 M records':32} {long_seconds:6.3f} {long_mebibytes:19.0f}")
        error = largest_error(rounds[0]["whylate summary"][0], rounds[0]["DuckDB"][0])
        print(f"Counts and maxima agree; percentiles differ by at most {error:.2%}.")
        time_hard_shapes(build, capture)


if __name__ == "__main__":
    main()
