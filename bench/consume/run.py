"""What live consumers and narrowing do to the cost of a stamp. Usage: run.py BUILD [ROUNDS]

Every arm runs under `whylate record`. The stamping loop has one CPU, and the collector and the
consumers have the others. Arms take turns, and each ratio is the median over the rounds of that
arm's cost against the collector alone in the same round.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# Stamps in a burst, microseconds of pause, whether the pause evicts the caches, bursts.
LOADS = {
    "hot: 1,000 stamps each ms": (1000, 1000, 0, 300),
    "cold: 5 stamps, 500 µs of work": (5, 500, 1, 600),
}
ALONE = "collector alone"
OUTSIDE = "5 consumers, another process"
INSIDE = "5 consumers, same process"
NARROWED = {"event switched off": "WHYLATE_EVENTS=!*", "one id in 100": "WHYLATE_ONE_IN=100"}
CONSUMERS = [
    *("--stats", "all.txt"),
    *("--stats", "periods.csv", "--period", "10ms", "--reset"),
    *("--text", "lines.txt", "--where", "bytes < 100"),
    *("--export", "records.parquet"),
    *("--export", "records.csv"),
]


def run_arm(build: Path, cpu: int, arm: str, load: tuple[int, ...]) -> tuple[float, float, float]:
    """The cost of a stamp, in all bursts and their middle half, and the share of records seen."""
    whylate = str(build / "bin/whylate")
    with tempfile.TemporaryDirectory() as folder:
        program = [str(build / "bench/consumed-stamps"), str(cpu), *map(str, load)]
        program = ["env", NARROWED[arm], *program] if arm in NARROWED else program
        program += [folder] if arm == INSIDE else []
        with subprocess.Popen(
            [whylate, "record", "-q", "-o", f"{folder}/run", "--", *program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as producer:
            assert producer.stdout and producer.stdout.readline() == "ready\n"
            outside = None
            if arm == OUTSIDE:
                command = [whylate, "consume", "run", "--follow", "--window", "1ms"]
                outside = subprocess.Popen([*command, *CONSUMERS], cwd=folder)
            mean_ns, middle_ns = map(float, producer.communicate("\n")[0].split())
        if producer.returncode or (outside and outside.wait()):
            sys.exit(f"{arm} failed")
        seen = 0
        if arm in (OUTSIDE, INSIDE):
            seen = Path(folder, "records.csv").read_bytes().count(b",packet,")
        return mean_ns, middle_ns, seen / (load[0] * (load[3] + 1))


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 7
    cpu, *other_cpus = sorted(os.sched_getaffinity(0))
    if not other_cpus:
        sys.exit("this benchmark needs two CPUs")
    os.sched_setaffinity(0, other_cpus)
    arms = [ALONE, OUTSIDE, INSIDE, *NARROWED]
    for title, load in LOADS.items():
        results = [{arm: run_arm(build, cpu, arm, load) for arm in arms} for _ in range(rounds)]
        print(f"\n{title:32} middle ns  ratio   mean ns  ratio  records seen")
        for arm in arms:
            row = f"  {arm:30}"
            for column in (1, 0):
                cost_ns = statistics.median(result[arm][column] for result in results)
                ratio = statistics.median(
                    result[arm][column] / result[ALONE][column] for result in results
                )
                row += f"{cost_ns:10.1f} {ratio:6.2f}"
            seen = min(result[arm][2] for result in results)
            print(row + (f"{seen:14.1%}" if arm in (OUTSIDE, INSIDE) else ""))


if __name__ == "__main__":
    main()
