"""Milliseconds per 100 ms step of 256 envs of 16 saturated UEs: by vector path, and with a trace.

python bench/nr/run.py BUILD
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# For each group: its rounds, and its arms by title. Ratios are to a group's first arm.
GROUPS: list[tuple[int, dict[str, str]]] = [
    (
        20,
        {
            "uplink, best vectors": "none",
            "uplink, 128-bit vectors": "none,simd=128",
            "uplink, scalar": "none,simd=scalar",
            "uplink, one thread": "none,threads=1",
            "uplink and downlink": "none,dl=true",
        },
    ),
    (200, {"no trace": "none", "no trace, again": "none", "two UEs traced": "two"}),
    (12, {"no trace": "none", "all 4,096 UEs traced": "all"}),
]


def measure(build: Path, rounds: int, arms: list[str]) -> list[list[tuple[int, int]]]:
    """For each arm, the wall and CPU time of each round."""
    with tempfile.TemporaryDirectory() as directory:
        command = [str(build / "bench/nr-steps"), directory, str(rounds), *arms]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    times: list[list[tuple[int, int]]] = [[] for _ in arms]
    for line in output.splitlines():
        arm, wall_ns, cpu_ns = map(int, line.split())
        times[arm].append((wall_ns, cpu_ns))
    return times


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build")
    print(
        "isaac-net publishes 330 ms (traceable) and 50.2 ms (graph) for the uplink on an RTX 4090."
    )
    for rounds, arms in GROUPS:
        times = measure(build, rounds, list(arms.values()))
        heading = f"medians of {rounds} rounds"
        print(f"\n{heading:26}{'wall ms':>9}{'ratio':>8}{'CPU ms':>9}{'ratio':>8}")
        for title, own in zip(arms, times, strict=True):
            cells = ""
            for kind in range(2):
                ratio = statistics.median(
                    a[kind] / b[kind] for a, b in zip(own, times[0], strict=True)
                )
                cells += f"{statistics.median(a[kind] for a in own) / 1e6:9.2f}{ratio:8.3f}"
            print(f"{title:26}{cells}")


if __name__ == "__main__":
    main()
