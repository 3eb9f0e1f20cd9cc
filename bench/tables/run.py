"""`whylate summary` on a CSV table, beside DuckDB. Usage: run.py BUILD [MESSAGES]

Both read the same file of messages with five stages, and give the median, the 99th percentile and
the maximum of each hop and of the total. They take turns, and must agree on the slowest message.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import duckdb

ROUNDS = 3
STAGES = ["a", "b", "c", "d", "e"]
PEER = """
import duckdb, sys
duckdb.sql("set enable_progress_bar = false")  # it would go to standard output
print(duckdb.sql(sys.argv[1]).fetchone()[0])
"""


def write_tables(folder: str, messages: int) -> None:
    duckdb.sql(f"""
        create table w as select i as id, 1722015960000000000 + i * 20000 as a,
            a + 1000 + hash(i) % 900 as b, b + 1000 + hash(i + 1) % 900 as c,
            c + 1000 + hash(i + 2) % 900 as d, d + 1000 + hash(i + 3) % 90000 as e
        from range({messages}) t(i);
        copy w to '{folder}/wide.csv';
        copy (select time_ns, stage, id from (unpivot w on a, b, c, d, e into name stage
            value time_ns) order by time_ns) to '{folder}/long.csv';""")


def query(path: str) -> str:
    rows = f"read_csv('{path}')"
    if path.endswith("long.csv"):
        columns = ", ".join(f"min(time_ns) filter (stage = '{s}') as {s}" for s in STAGES)
        rows = f"(select {columns} from {rows} group by id)"
    gaps = ["e - a", *(f"{after} - {before}" for before, after in pairwise(STAGES))]
    figures = ", ".join(f"max({gap}), quantile_disc({gap}, [0.5, 0.99])" for gap in gaps)
    return f"select {figures} from {rows}"


def run(command: list[str]) -> tuple[float, float, str]:
    """Seconds, peak MiB and output. GNU time keeps the memory of this process out."""
    start = time.perf_counter()
    result = subprocess.run(
        ["time", "-f", "%M", *command], capture_output=True, text=True, check=True
    )
    return time.perf_counter() - start, int(result.stderr.split()[-1]) / 1024, result.stdout


def main() -> None:
    whylate = str(Path(sys.argv[1]) / "bin/whylate")
    messages = int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000
    print(f"{messages:,} messages    whylate s    MiB    DuckDB s    MiB    DuckDB / whylate")
    with tempfile.TemporaryDirectory() as folder:
        write_tables(folder, messages)
        for layout in ("wide", "long"):
            path = f"{folder}/{layout}.csv"
            ours, theirs = [], []
            for _ in range(ROUNDS):
                ours.append(run([whylate, "summary", path, "--json"]))
                theirs.append(run([sys.executable, "-c", PEER, query(path)]))
                if json.loads(ours[-1][2])["total"]["max_ns"] != int(theirs[-1][2].split()[-1]):
                    sys.exit(f"{layout}: the answers differ")
            own, peer = (statistics.median(arm[0] for arm in arms) for arms in (ours, theirs))
            print(
                f"{layout:<18} {own:12.2f} {ours[0][1]:6.0f} {peer:11.2f} {theirs[0][1]:6.0f}"
                f" {peer / own:19.2f}"
            )


if __name__ == "__main__":
    main()
