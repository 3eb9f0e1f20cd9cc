"""What causes cost the program, and `summary`. Usage: run.py BUILD [OTHER_BUILD]

The slot pipeline is recorded with and without looking at late threads, and by OTHER_BUILD, such as
the last release, with that build's own pipeline. The input of `summary` is a real chain of five
threads that sleep between messages, so that switch records are as many as stamps, or more. Arms
take turns.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MESSAGES = 70_000
PERIOD_NS = 120_000
ROUNDS = 11
SLOT_ROUNDS = 15
SLOT_SECONDS = "0.8"
STEPS = ["parse 0 1 1 1 -1", "route 0 1 1 2 -1", "encode 1 1 1 3 -1", "store 2 1 1 -1 -1"]


def seconds_of(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def cost_to_the_program(build: Path, other: Path | None) -> None:
    arms = {"record --no-stacks": (build, ["--no-stacks"]), "record": (build, [])}
    arms |= {"the other build": (other, [])} if other else {}
    totals: dict[str, list[dict[str, int]]] = {arm: [] for arm in arms}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(SLOT_ROUNDS):
            for arm, (place, flags) in arms.items():
                command = [f"{place}/bin/whylate", "record", "-qf", *flags, "-o", f"{folder}/run"]
                command += ["--", f"{place}/examples/slot_pipeline", "--seconds", SLOT_SECONDS]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
                command = [f"{build}/bin/whylate", "summary", "--json", f"{folder}/run"]
                totals[arm].append(json.loads(subprocess.check_output(command))["total"])
    print(f"{'a slot, median of runs':24} {'p50, µs':>8} {'record ÷ it':>12}", end="")
    print(f" {'p99, µs':>8} {'record ÷ it':>12}")
    for arm in arms:
        print(f"{arm:24}", end="")
        for key in ("p50_ns", "p99_ns"):
            own, ours = (
                statistics.median(t[key] for t in totals[name]) for name in (arm, "record")
            )
            print(f" {own / 1000:8.1f} {ours / own:12.3f}", end="")
        print()


def cost_to_summary(build: Path) -> None:
    whylate = build / "bin/whylate"
    plan = [f"step {step}\n" for step in STEPS]
    plan += [f"send {id} {id * PERIOD_NS} 0 0 0 0\n" for id in range(1, MESSAGES + 1)]
    with tempfile.TemporaryDirectory() as folder:
        full, bare = Path(folder, "full"), Path(folder, "bare")
        plain = Path(folder, "plain")
        for capture, flags in ((full, []), (bare, ["--no-switches"]), (plain, ["--no-stacks"])):
            program = build / "bench/faulty-pipeline"
            command: list[str | Path] = [whylate, "record", "-q", *flags, "-o", capture]
            subprocess.run([*command, "--", program], input="".join(plan), text=True, check=True)
        info = json.loads(subprocess.check_output([whylate, "info", "--json", full]))
        print(f"{info['records']:,} stamps and {info['switches']:,} switch records")
        arms: dict[str, list[str | Path]] = {
            "summary": [whylate, "summary", full],
            "recorded with --no-stacks": [whylate, "summary", plain],
            "--no-causes": [whylate, "summary", "--no-causes", full],
            "--no-causes, recorded with --no-switches": [whylate, "summary", "--no-causes", bare],
        }
        rounds = [{arm: seconds_of(arms[arm]) for arm in arms} for _ in range(ROUNDS)]
    print(f"{'':42} {'ms':>6} {'summary ÷ it':>13}")
    for arm in arms:
        milliseconds = 1000 * statistics.median(one[arm] for one in rounds)
        ratio = statistics.median(one["summary"] / one[arm] for one in rounds)
        print(f"{arm:42} {milliseconds:6.1f} {ratio:13.2f}")


def main() -> None:
    build, *others = (Path(argument).resolve() for argument in sys.argv[1:])
    cost_to_the_program(build, others[0] if others else None)
    print()
    cost_to_summary(build)


if __name__ == "__main__":
    main()
