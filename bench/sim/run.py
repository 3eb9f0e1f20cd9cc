"""The simulator beside Verilator and SystemC, the cost of recording, scaling, and roots.

usage: run.py BUILD [serial] [recording] [parallel] [roots]

Every table comes from interleaved rounds. Times leave out building the model, and are medians. A
ratio or a difference is taken within each round, since the machine's pace may change between them.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

Result = dict[str, Any]
Arm = Callable[[], Result]

PARALLEL_BATCHES = 20_000


def run_json(*command: object) -> Result:
    done = subprocess.run([str(part) for part in command], capture_output=True, check=True)
    result: Result = json.loads(done.stdout)
    return result


def cdc(build: Path, flags: str) -> Arm:
    return lambda: run_json(build / "examples/cdc", "--stats", *flags.split())


def interleave(arms: dict[str, Arm], rounds: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {name: [] for name in arms}
    for _ in range(rounds):
        for name, arm in arms.items():
            results[name].append(arm())
    return results


def seconds(results: list[Result], key: str = "seconds") -> list[float]:
    return [float(result[key]) for result in results]


def ratio(above: list[Result], below: list[Result]) -> float:
    return median(a / b for a, b in zip(seconds(above), seconds(below), strict=True))


def difference(more: list[Result], less: list[Result], key: str) -> float:
    return median(a - b for a, b in zip(seconds(more, key), seconds(less, key), strict=True))


def peer(path: Path, *arguments: object) -> Arm:
    return lambda: run_json(path, *arguments)


def serial(build: Path) -> None:
    edges = 500_000
    arms = {"whylate, 2 domains": cdc(build, f"--batches {edges}")}
    for name, program, *mode in [
        ("Verilator, C++ driver", "verilator_peer"),
        ("SystemC, self-timed", "systemc_peer", "self-timed"),
        ("SystemC, sc_clock", "systemc_peer", "clocked"),
    ]:
        if (build / "bench" / program).exists():
            arms[name] = peer(build / "bench" / program, edges, *mode)
        else:
            print(f"{name}: not built; install it and configure with -DWHYLATE_BENCH=ON")
    same_model = list(arms)
    arms["whylate, 32 domains"] = cdc(build, f"--batches {edges} --pairs 16 --domains 32")
    results = interleave(arms, rounds=25)
    if len({results[name][0]["checksum"] for name in same_model}) != 1:
        sys.exit("the simulators disagree on the checksum")

    print(f"\n{'One FIFO for each two clocks':<30}{'M edges/s':>10}{'ns/edge':>9}{'ratio':>7}")
    own = results["whylate, 2 domains"]
    for name, runs in results.items():
        ticks = runs[0].get("ticks", edges)
        ns = median(seconds(runs)) * 1e9 / ticks
        per_edge = ratio(runs, own) * edges / ticks
        print(f"{name:<30}{1e3 / ns:>10.1f}{ns:>9.2f}{per_edge:>7.2f}")


def recording(build: Path) -> None:
    """The collector is slower than this model, so only the roomy rings never make it wait."""
    flags = "--batches 1000000"

    def traced(extra: str) -> Result:
        directory = Path(tempfile.mkdtemp())
        try:
            command = [build / "examples/cdc", "--stats", *f"{flags} {extra}".split()]
            result = run_json(*command, "--trace", directory / "run")
            return result | run_json(build / "bin/whylate", "info", directory / "run", "--json")
        finally:
            shutil.rmtree(directory)

    arms = {
        "off": cdc(build, flags),
        "lossless": lambda: traced(""),
        "lossless, roomy": lambda: traced(f"--ring-bytes {128 << 20}"),
        "lossy": lambda: traced("--lossy"),
    }
    results = interleave(arms, rounds=7)
    off = results.pop("off")
    print(f"\n{'Added ns/event':<16}{'simulating thread':>18}{'end to end':>12}{'most lost':>11}")
    for name, runs in results.items():
        events = runs[0]["records"] + runs[0]["lost"]
        thread_ns, total_ns = (
            difference(runs, off, key) * 1e9 / events for key in ("thread_seconds", "seconds")
        )
        lost = max(run["lost"] for run in runs) / events
        print(f"{name:<16}{thread_ns:>18.2f}{total_ns:>12.2f}{lost:>11.0%}")


@dataclass(frozen=True)
class Row:
    pairs: int
    domains: int
    work: int
    skew: int
    clocks: str = ""

    def flags(self) -> str:
        return (
            f"--batches {PARALLEL_BATCHES} --pairs {self.pairs} --domains {self.domains} "
            f"--work {self.work} --skew {self.skew} {self.clocks}"
        )


# Chronon's published rows, then one pair whose equal clocks are half a period apart.
ROWS = [
    Row(4, 2, 0, 1),
    Row(32, 2, 0, 1),
    Row(32, 8, 0, 1),
    Row(32, 32, 0, 1),
    Row(4, 2, 4000, 1),
    Row(16, 8, 4000, 1),
    Row(16, 8, 4000, 16),
    Row(1, 2, 4000, 1, "--write-hz 1000000000 --read-hz 1000000000 --read-phase-ps 500"),
]


def parallel(build: Path) -> None:
    cores = len(os.sched_getaffinity(0))
    print(f"\nSpeed-up over serial on {cores} cores; no placement can give more than {cores}")
    print("pairs domains  work skew  serial ms  default  2 workers  4 workers  default chose")
    for row in ROWS:
        arms = {str(n): cdc(build, f"{row.flags()} --workers {n}") for n in (1, 0, 2, 4)}
        results = interleave(arms, rounds=3 if row.work else 41)
        if len({run["checksum"] for runs in results.values() for run in runs}) != 1:
            sys.exit(f"{row}: the checksum depends on the number of workers")
        serial_s = median(seconds(results["1"]))
        default, two, four = (ratio(results["1"], results[n]) for n in "024")
        print(
            f"{row.pairs:>5}{row.domains:>8}{row.work:>6}{row.skew:>5}{serial_s * 1e3:>11.2f}"
            f"{default:>9.2f}{two:>11.2f}{four:>11.2f}  {results['0'][-1]['reason'].split(':')[0]}"
        )


def roots(build: Path) -> None:
    """200 stalls that no unit declares. The mesh plants one in each 800 ns."""
    print("\nload  packets  late  right root  one incident  late with another root")
    for load in (3, 8):
        with tempfile.TemporaryDirectory() as directory:
            flags = f"--stalls 200 --declare 0 --load {load} --seed {load} --trace {directory}/run"
            planted = run_json(build / "examples/mesh", *flags.split())
            summary = run_json(build / "bin/whylate", "summary", f"{directory}/run", "--json")
        right = alone = others = 0
        for number, stall in enumerate(planted["stalls"]):
            found = [
                (incident["late"], incident["root"]["role"])
                for incident in summary["incidents"]
                if incident["root"].get("start_ns", incident["origin"]["start_ns"]) // 800 == number
            ]
            right += bool(found) and max(found)[1] == stall["unit"]
            alone += [role for _, role in found] == [stall["unit"]]
            others += sum(late for late, role in found if role != stall["unit"])
        print(
            f"{load:>4}{planted['packets']:>9}{summary['late']:>6}{right:>12}{alone:>14}{others:>24}"
        )


def main() -> None:
    tables = {"serial": serial, "recording": recording, "parallel": parallel, "roots": roots}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(tables):
        sys.exit(__doc__)
    for name in sys.argv[2:] or tables:
        tables[name](Path(sys.argv[1]))


if __name__ == "__main__":
    main()
