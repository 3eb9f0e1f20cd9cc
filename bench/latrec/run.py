"""The cost of recording a slot, the example pipeline in three arms, and the speed of conversion.

usage: run.py BUILD [--long]

--long instead runs the example for 30 s, and checks that every slot reached both subscribers.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

ROUNDS = 5
CONVERTED_SLOTS = 60_000


def output_of(*command: object) -> Any:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return json.loads(result.stdout)


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def slot_cost(build: Path, scratch: Path) -> None:
    times = output_of(build / "bench/slot_cost", scratch)
    info = output_of(build / "bin/whylate", "info", scratch / "capture", "--json")
    if info["records"] + info["lost"] != times["written"]:
        sys.exit("the stamps that were timed are not in the capture")
    csv, stamps = (times[arm] - times["floor"] for arm in ("csv", "stamps"))
    print("Recording one slot, net of the loop   ns   ratio")
    print(f"  flushed CSV row               {csv:8.0f} {csv / stamps:6.1f}x")
    print(f"  whylate, five stamps          {stamps:8.1f} {1:6.1f}x\n")


def pipeline_arms(build: Path, scratch: Path) -> None:
    untraced = build / "bench/slot_pipeline_untraced"
    arms: dict[str, list[object]] = {
        "untraced": [untraced],
        "flushed CSV": [untraced, "--csv", scratch / "pipeline.csv"],
        "whylate": [build / "examples/slot_pipeline", "--output", scratch / "pipeline"],
    }
    runs: dict[str, list[Any]] = {arm: [] for arm in arms}
    for _ in range(ROUNDS):
        for arm, command in arms.items():
            runs[arm].append(output_of(*command, "--seconds", 0.5))
    p50, p99 = (
        {arm: statistics.median(run[key] for run in runs[arm]) for arm in arms}
        for key in ("handler_p50_ns", "handler_p99_ns")
    )
    print("The pipeline's slot handler       p50 ns   ratio   p99 ns")
    for arm in arms:
        print(f"  {arm:29} {p50[arm]:8.0f} {p50[arm] / p50['untraced']:6.2f}x {p99[arm]:8.0f}")
    print()


def conversion(build: Path, scratch: Path) -> None:
    whylate, rings, tables = build / "bin/whylate", scratch / "rings", scratch / "tables"
    measure(build / "bench/make_rings", rings, CONVERTED_SLOTS)
    records = output_of(whylate, "info", rings, "--json")["records"]
    export: list[object] = [whylate, "export", rings, "--format", "latrec-csv", "-o", tables]
    measure(*export)
    written = tables.rename(scratch / "written")
    arms: dict[str, list[object]] = {
        "copying the finished tables": ["cp", "-r", "--reflink=never", written, tables],
        "latrec-csv": export,
        "latrec-csv --wall": [*export, "--wall"],
        "the join (info)": [whylate, "info", rings],
    }
    runs: dict[str, list[tuple[float, float]]] = {arm: [] for arm in arms}
    for _ in range(ROUNDS):
        for arm, command in arms.items():
            runs[arm].append(measure(*command))
            shutil.rmtree(tables, ignore_errors=True)
    runs["join and summary"] = [measure(whylate, "summary", rings)]
    print(f"{records:,} records of .latrec rings   M records/s   MiB")
    for arm in runs:
        seconds, peak_mib = statistics.median_low(runs[arm])
        print(f"  {arm:34} {records / seconds / 1e6:11.1f} {peak_mib:5.0f}")


def deliveries(whylate: Path, capture: Path) -> Counter[tuple[int, str]]:
    """How often each slot reached each dApp's handler, by following the links from its source."""
    command = [whylate, "export", capture, "--all-records", "--format", "jsonl", "-o", "-"]
    slot_of: dict[int, int] = {}
    counts: Counter[tuple[int, str]] = Counter()
    with subprocess.Popen(
        [*map(str, command), "--events", "RECORD_BEGIN,link,DELIVER_BEGIN"], stdout=subprocess.PIPE
    ) as process:
        for record in map(json.loads, process.stdout or ()):
            slot = slot_of.get(record["generation"], 0)
            if record["event"] == "RECORD_BEGIN":
                slot_of[record["generation"]] = record["id"]
            elif record["event"] == "link":
                slot_of[record["child_generation"]] = slot
            else:
                counts[slot, record["process"]] += 1
    return counts


def long_run(build: Path, scratch: Path) -> None:
    whylate, capture = build / "bin/whylate", scratch / "long"
    pipeline = build / "examples/slot_pipeline", "--seconds", 30, "--skip-every", 0
    slots = output_of(whylate, "record", "-o", capture, "--", *pipeline)["slots"]
    info = output_of(whylate, "info", capture, "--json")
    summary = output_of(whylate, "summary", capture, "--json")
    reached = deliveries(whylate, capture)
    joined = sum(reached[n, "dapp1"] == reached[n, "dapp2"] == 1 for n in range(1, slots + 1))
    print(f"{info['records']:,} records, {info['lost']:,} lost")
    print(f"{joined:,} of {slots:,} slots joined to both subscribers")
    print(
        {key: summary[key] for key in ("messages", "complete", "dropped", "incomplete", "flagged")}
    )
    if info["lost"] or joined != slots or summary["messages"] != slots:
        sys.exit("a slot was lost or not joined")


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    has_example = (build / "examples/slot_pipeline").exists()
    with tempfile.TemporaryDirectory(dir=build) as folder:
        scratch = Path(folder)
        if "--long" in sys.argv:
            long_run(build, scratch)
            return
        slot_cost(build, scratch)
        if has_example:
            pipeline_arms(build, scratch)
        conversion(build, scratch)


if __name__ == "__main__":
    main()
