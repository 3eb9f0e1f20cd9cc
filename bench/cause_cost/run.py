"""What causes cost the program, and `summary`. Usage: run.py BUILD [OTHER_BUILD]

The slot pipeline is recorded by BUILD, and in turn by OTHER_BUILD, such as the last release, with
that build's own pipeline; or else with --no-stacks. Runs differ by more than the builds do, so they
are many and short. The input of `summary` is a real chain of five
threads that sleep between messages, so that switch records are as many as stamps, or more. Arms
take turns.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MESSAGES = 40_000
PERIOD_NS = 120_000
ROUNDS = 9
RECORDINGS = 7
SLOT_ROUNDS = 26
SLOT_SECONDS = "0.6"
STEPS = ["parse 0 1 1 1 -1", "route 0 1 1 2 -1", "encode 1 1 1 3 -1", "store 2 1 1 -1 -1"]


def seconds_of(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def word_ratio(ours: list[float], theirs: list[float]) -> str:
    """The median ratio of neighbouring runs, and its 95% interval by their ranks."""
    ratios = sorted(a / b for a, b in zip(ours, theirs, strict=True))
    rank = max(math.floor(len(ratios) / 2 - 0.98 * math.sqrt(len(ratios))), 0)
    return f"{statistics.median(ratios):.3f} ({ratios[rank]:.2f} to {ratios[-1 - rank]:.2f})"


def cost_to_the_program(build: Path, other: Path | None) -> None:
    arms = {"record": (build, list[str]())}
    arms |= {"the other build": (other, [])} if other else {"--no-stacks": (build, ["--no-stacks"])}
    totals: dict[str, list[dict[str, int]]] = {arm: [] for arm in arms}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(SLOT_ROUNDS):
            for arm in sorted(arms, reverse=number % 2 == 1):
                place, flags = arms[arm]
                command = [f"{place}/bin/whylate", "record", "-qf", *flags, "-o", f"{folder}/run"]
                command += ["--", f"{place}/examples/slot_pipeline", "--seconds", SLOT_SECONDS]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
                command = [
                    f"{build}/bin/whylate",
                    "summary",
                    "--json",
                    "--no-causes",
                    f"{folder}/run",
                ]
                totals[arm].append(json.loads(subprocess.check_output(command))["total"])
    _, peer = arms
    print(f"a slot, in {SLOT_ROUNDS} pairs of runs: record, {peer}, and their ratio")
    for key in ("p50", "p99"):
        ours, theirs = ([total[f"{key}_ns"] / 1000 for total in totals[arm]] for arm in arms)
        medians = f"{statistics.median(ours):7.1f} µs {statistics.median(theirs):7.1f} µs"
        print(f"  {key} {medians}  {word_ratio(ours, theirs)}")


def record_chain(build: Path, capture: Path, *flags: str) -> None:
    plan = [f"step {step}\n" for step in STEPS]
    plan += [f"send {id} {id * PERIOD_NS} 0 0 0 0\n" for id in range(1, MESSAGES + 1)]
    command = [f"{build}/bin/whylate", "record", "-qf", *flags, "-o", str(capture)]
    command += ["--", f"{build}/bench/faulty-pipeline"]
    subprocess.run(command, input="".join(plan), text=True, check=True)


def compare_own_recordings(build: Path, other: Path) -> None:
    """How many messages are late differs much between recordings, and summary's time with it."""
    late: dict[Path, list[int]] = {build: [], other: []}
    seconds: dict[Path, list[float]] = {build: [], other: []}
    with tempfile.TemporaryDirectory() as folder:
        for number in range(RECORDINGS):
            for place in sorted(late, reverse=number % 2 == 1):
                record_chain(place, Path(folder, "run"))
                command: list[str | Path] = [place / "bin/whylate", "summary", f"{folder}/run"]
                seconds[place].append(statistics.median(seconds_of(command) for _ in range(3)))
                command = [build / "bin/whylate", "summary", "--json", f"{folder}/run"]
                late[place].append(json.loads(subprocess.check_output(command))["late"])
    print(f"\neach build on {RECORDINGS} recordings of its own")
    print(f"  late messages: {sorted(late[build])}; the other build: {sorted(late[other])}")
    print(f"  summary ÷ the other's: {word_ratio(seconds[build], seconds[other])}")


def cost_to_summary(build: Path, other: Path | None) -> None:
    whylate = build / "bin/whylate"
    with tempfile.TemporaryDirectory() as folder:
        full, bare = Path(folder, "full"), Path(folder, "bare")
        plain = Path(folder, "plain")
        for capture, flags in ((full, []), (bare, ["--no-switches"]), (plain, ["--no-stacks"])):
            record_chain(build, capture, *flags)
        info = json.loads(subprocess.check_output([whylate, "info", "--json", full]))
        print(f"{info['records']:,} stamps and {info['switches']:,} switch records")
        arms: dict[str, list[str | Path]] = {
            "summary": [whylate, "summary", full],
            "recorded with --no-stacks": [whylate, "summary", plain],
            "--no-causes": [whylate, "summary", "--no-causes", full],
            "--no-causes, recorded with --no-switches": [whylate, "summary", "--no-causes", bare],
        }
        if other:
            theirs = Path(folder, "theirs")
            record_chain(other, theirs)
            arms["the other build, on its recording"] = [other / "bin/whylate", "summary", theirs]
            arms["this build, on that recording"] = [whylate, "summary", theirs]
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
    cost_to_summary(build, others[0] if others else None)
    if others:
        compare_own_recordings(build, others[0])


if __name__ == "__main__":
    main()
