"""What a stamp costs beside its peers, and what the collector can take. Usage: run.py BUILD

All arms run in one process, in turns, with whylate's collector and an LTTng session running on the
other CPUs. A figure is the median of its rounds, less the cost of the empty loop.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HOT_ROUNDS = 25
COLD_SLOTS = 1000
HOT_ONLY = ("no_fields", "given_time")
TITLES = {
    "bare_counter": "bare counter read",
    "counter": "ordered counter read",
    "two_fields": "whylate, two fields",
    "no_fields": "whylate, no fields",
    "given_time": "whylate, two fields, the caller's time",
    "off": "whylate, probe off",
    "barectf": "barectf into memory",
    "latrec_style": "latrec-style ring",
    "latrec_style_written_back": "latrec-style ring, with write-back",
    "lttng": "LTTng-UST",
    "flushed_csv": "CSV, flushed every five stamps",
}


@contextmanager
def lttng_session(folder: Path) -> Iterator[None]:
    """A session that records the tracepoint to disk, with a daemon of its own if none runs."""
    if not shutil.which("lttng"):
        yield
        return

    def lttng(*words: str, check: bool = True) -> int:
        command = ["lttng", "--no-sessiond", *words]
        return subprocess.run(command, check=check, capture_output=True).returncode

    daemon = None
    if lttng("list", check=False):
        daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"])
        for _ in range(100):
            if lttng("list", check=False) == 0:
                break
            time.sleep(0.05)
    session = f"--session=whylate-bench-{os.getpid()}"
    try:
        lttng("create", session.split("=")[1], f"--output={folder}/lttng")
        lttng("enable-channel", session, "-u", "--subbuf-size=1M", "--num-subbuf=8", "channel")
        lttng("enable-event", session, "-u", "--channel=channel", "bench:stage")
        lttng("start", session.split("=")[1])
        yield
    finally:
        lttng("destroy", session.split("=")[1], check=False)
        if daemon:
            daemon.terminate()
            daemon.wait()


def resolution(samples: list[float]) -> float:
    """Half the width of a 95% interval for the median, from the order statistics."""
    ordered = sorted(samples)
    reach = int(0.98 * len(ordered) ** 0.5) + 1
    middle = len(ordered) // 2
    return (ordered[min(middle + reach, len(ordered) - 1)] - ordered[max(middle - reach, 0)]) / 2


def print_table(title: str, samples: dict[str, list[float]], faults: dict[str, int]) -> None:
    floor = statistics.median(samples["nothing"])
    cost = {arm: statistics.median(values) - floor for arm, values in samples.items()}
    print(f"\n{title:40} {'ns':>8} {'±':>6} {'× counter':>10} {'× whylate':>10} {'faults':>7}")
    for arm, name in TITLES.items():
        if faults and arm in HOT_ONLY:
            continue
        if arm not in samples:
            print(f"{name:40} left out: its package is missing")
            continue
        doubt = resolution(samples[arm]) + resolution(samples["two_fields"])
        is_same = arm != "two_fields" and abs(cost[arm] - cost["two_fields"]) <= doubt
        # Cold, a counter read hides behind the cache misses around it, and is no yardstick.
        by_counter = "" if faults else f"{cost[arm] / cost['counter']:.2f}"
        print(
            f"{name:40} {cost[arm]:8.2f} {resolution(samples[arm]):6.2f}"
            f" {by_counter:>10} {cost[arm] / cost['two_fields']:10.2f}"
            f" {faults.get(arm, ''):>7}"
            + ("  inside the resolution of whylate's" if is_same else "")
        )


def compare_stamps(build: Path, folder: Path, cpu: int) -> None:
    program = [build / "bench/stamps", folder, str(HOT_ROUNDS), str(COLD_SLOTS), str(cpu)]
    record = [build / "bin/whylate", "record", "-q", "-o", folder / "stamps", "--events=!off.*"]
    with lttng_session(folder):
        output = subprocess.check_output([*map(str, record), "--", *map(str, program)], text=True)
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    fault_counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for line in output.splitlines():
        load, arm, ns, faults = line.split()
        samples[load][arm].append(float(ns))
        fault_counts[load][arm] += int(faults)
    print_table("Hot: a tight loop", samples["hot"], {})
    print_table("Cold: five stamps each 500 µs", samples["cold"], fault_counts["cold"])
    print_table("Rare: five stamps each 6 ms", samples["rare"], fault_counts["rare"])


def time_first_stamps(build: Path, folder: Path) -> None:
    print(f"\n{'First stamp of a thread, µs':40} {'median':>8} {'p90':>8} {'max':>8}")
    program = [f"{build}/bench/first_stamps", "132"]
    record = [f"{build}/bin/whylate", "record", "-qf", "-o", f"{folder}/first", "--"]
    collected = list(map(float, subprocess.check_output([*record, *program]).split()))
    forked = list(map(float, subprocess.check_output([*record, program[0], "21", "fork"]).split()))
    flight = ["env", f"WHYLATE_DIR={folder}/flight", program[0], "21"]
    alone = list(map(float, subprocess.check_output(flight).split()))
    for title, times in {
        "under a collector, the process's first": collected[:1],
        "under a collector, threads 2 to 32": collected[1:32],
        "under a collector, 100 more": collected[32:],
        "under a collector, a forked child": forked[1:],
        "without a collector": alone[1:],
    }.items():
        times.sort()
        median, p90 = statistics.median(times), times[len(times) * 9 // 10]
        print(f"{title:40} {median:8.0f} {p90:8.0f} {times[-1]:8.0f}")


def load_collector(build: Path, folder: Path, cpu: int) -> None:
    print(f"\n{'Collector, for 2 s':24} {'M records/s':>12} {'lost':>12}")
    for millions in (10, 20, 40):
        capture = folder / f"paced-{millions}"
        program = ["taskset", "-c", str(cpu), f"{build}/bench/paced", f"{millions}e6", "2"]
        record = [f"{build}/bin/whylate", "record", "-q", "-o", str(capture), "--", *program]
        rate = float(subprocess.check_output(record))
        info = json.loads(subprocess.check_output([record[0], "info", "--json", str(capture)]))
        print(f"{'':24} {rate / 1e6:12.1f} {info['lost']:12,}")


def weigh_a_pipeline(build: Path, folder: Path) -> None:
    """Evenly paced stamps compress to almost nothing, so the size comes from real work."""
    print(f"\n{'The slot pipeline, for 5 s':40} {'records':>10} {'bytes/record':>13}")
    whylate = f"{build}/bin/whylate"
    for title, flags in {"with the kernel's evidence": [], "without": ["--no-switches"]}.items():
        capture = folder / f"pipeline-{len(flags)}"
        program = [f"{build}/examples/slot_pipeline", "--seconds", "5"]
        subprocess.check_output([whylate, "record", "-q", *flags, "-o", capture, "--", *program])
        info = json.loads(subprocess.check_output([whylate, "info", "--json", capture]))
        size = sum(path.stat().st_size for path in capture.iterdir())
        print(f"{title:40} {info['records']:10,} {size / info['records']:13.2f}")


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    cpu, *other_cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, other_cpus or [cpu])
    # In the build directory, since the latrec-style ring belongs on a disk and /tmp may not be one.
    with tempfile.TemporaryDirectory(dir=build) as folder:
        compare_stamps(build, Path(folder), cpu)
        os.sync()  # or the peers' gigabytes are still being written, and hold up the collector's
        time_first_stamps(build, Path(folder))
        load_collector(build, Path(folder), cpu)
        os.sched_setaffinity(0, [cpu, *other_cpus])
        weigh_a_pipeline(build, Path(folder))


if __name__ == "__main__":
    main()
