"""Milliseconds per 100 ms step of 256 envs of 16 saturated UEs: by vector path, with each feature,
with a trace, and from Python.

python bench/nr/run.py BUILD [EARLIER_BUILD]      the latter is another release's, to compare with
"""

import ctypes
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Times = list[list[tuple[int, int]]]  # for each arm, the wall and CPU time of each round

# For each group: its rounds, the steps in one, and its arms by title.
GROUPS: list[tuple[int, int, dict[str, str]]] = [
    (
        12,
        1,
        {
            "uplink, best vectors": "none",
            "uplink, 128-bit vectors": "none;simd=128",
            "uplink, scalar": "none;simd=scalar",
            "uplink, one thread": "none;threads=1",
            "uplink and downlink": "none;dl=true",
        },
    ),
    (100, 1, {"no trace": "none", "no trace, again": "none", "two UEs traced": "two"}),
    (5, 20, {"no trace": "none", "all 4,096 UEs traced": "all"}),
]

FEATURES = {
    "plain uplink": "mu=1",
    "mini-slots of 7": "ul_mini_slot_symbols=7",
    "mini-slots of 2": "ul_mini_slot_symbols=2",
    "buffer reports": "ul_grant_model=bsr",
    "lena_match_v2": "preset=lena_match_v2",
    "classes, gamma 0.5": "scheduler=qos;qos_gamma=0.5",
    "edge": "edge={discipline: ps, return_path: delay}",
    "energy": "energy=true",
    "4 moving background UEs": "background={n_background: 4, mobility: random_waypoint}",
}

SHARED = {"envs": 256, "ues": 16, "threads": 2}
FRAME_BYTES = 30000


def measure(build: Path, rounds: int, steps: int, arms: list[str]) -> Times:
    with tempfile.TemporaryDirectory() as directory:
        command = [str(build / "bench/nr-steps"), directory, str(rounds), str(steps), *arms]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    times: Times = [[] for _ in arms]
    for line in output.splitlines():
        arm, wall_ns, cpu_ns = map(int, line.split())
        times[arm].append((wall_ns, cpu_ns))
    return times


def median_ratio(own: list[tuple[int, int]], base: list[tuple[int, int]], kind: int = 0) -> float:
    return statistics.median(a[kind] / b[kind] for a, b in zip(own, base, strict=True))


def print_times(titles: list[str], times: Times) -> None:
    """Ratios are to the first arm."""
    heading = f"medians of {len(times[0])} rounds"
    print(f"\n{heading:30}{'wall ms':>9}{'ratio':>8}{'CPU ms':>9}{'ratio':>8}")
    for title, own in zip(titles, times, strict=True):
        cells = ""
        for kind in range(2):
            median_ms = statistics.median(a[kind] for a in own) / 1e6
            cells += f"{median_ms:9.2f}{median_ratio(own, times[0], kind):8.3f}"
        print(f"{title:30}{cells}")


def print_features(build: Path) -> None:
    arms = [f"none;{keys};simd={simd}" for keys in FEATURES.values() for simd in ("auto", "scalar")]
    times = measure(build, 12, 1, arms)
    print(f"\n{'medians of 12 rounds':30}{'wall ms':>9}{'ratio':>8}{'scalar ÷ vector':>17}")
    for title, vector, scalar in zip(FEATURES, times[::2], times[1::2], strict=True):
        wall_ms = statistics.median(a[0] for a in vector) / 1e6
        cost, gain = median_ratio(vector, times[0]), median_ratio(scalar, vector)
        print(f"{title:30}{wall_ms:9.2f}{cost:8.2f}{gain:17.2f}")


def c_step(build: Path) -> Callable[[], object]:
    """The library's own step, which makes its frames itself and gives no observations."""
    library = ctypes.CDLL(str(build / "lib/libwhylate-nr.so"))
    library.whylate_nr_scenario_new.restype = library.whylate_nr_new.restype = ctypes.c_void_p
    scenario = ctypes.c_void_p(library.whylate_nr_scenario_new())
    for key, value in {**SHARED, "message_bytes": FRAME_BYTES}.items():
        library.whylate_nr_scenario_set(scenario, key.encode(), str(value).encode(), None)
    network = ctypes.c_void_p(library.whylate_nr_new(scenario, None))
    return lambda: library.whylate_nr_step(network)


def python_step(build: Path) -> Callable[[], object]:
    sys.path.insert(0, str(build / "python"))
    import numpy
    from whylate import nr

    network = nr.Network(msg_sizes=[FRAME_BYTES], **SHARED)
    requests = nr.Requests(numpy.ones((network.envs, network.ues), int))
    return lambda: (network.submit(None, requests), network.step(None))


def print_callers(build: Path, earlier: Path | None) -> None:
    arms = {"C": c_step(build), "Python, with observations": python_step(build)}
    if earlier:
        arms["C, the earlier build"] = c_step(earlier)
    steps = list(arms.values())
    times: Times = [[] for _ in steps]
    for turn in range(100 * len(steps)):
        arm = (turn + turn // len(steps)) % len(steps)
        wall_ns, cpu_ns = time.perf_counter_ns(), time.process_time_ns()
        steps[arm]()
        times[arm].append((time.perf_counter_ns() - wall_ns, time.process_time_ns() - cpu_ns))
    print_times(list(arms), times)


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
    print(
        "isaac-net publishes 330 ms (traceable) and 50.2 ms (graph) for the uplink on an RTX 4090."
    )
    for rounds, steps, arms in GROUPS:
        print_times(list(arms), measure(build, rounds, steps, list(arms.values())))
    print_features(build)
    print_callers(build, Path(sys.argv[2]).resolve() if len(sys.argv) > 2 else None)


if __name__ == "__main__":
    main()
