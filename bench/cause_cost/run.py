"""What causes add to the time of `summary`. Usage: run.py BUILD

The input is a real chain of five threads that sleep between messages, so that switch records
are as many as stamps, or more. It is recorded twice, with and without them. Arms take turns.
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
STEPS = ["parse 0 1 1 1 -1", "route 0 1 1 2 -1", "encode 1 1 1 3 -1", "store 2 1 1 -1 -1"]


def seconds_of(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    whylate = build / "bin/whylate"
    plan = [f"step {step}\n" for step in STEPS]
    plan += [f"send {id} {id * PERIOD_NS} 0 0 0 0\n" for id in range(1, MESSAGES + 1)]
    with tempfile.TemporaryDirectory() as folder:
        full, bare = Path(folder, "full"), Path(folder, "bare")
        for capture, flags in ((full, []), (bare, ["--no-switches"])):
            program = build / "bench/faulty-pipeline"
            command: list[str | Path] = [whylate, "record", "-q", *flags, "-o", capture]
            subprocess.run([*command, "--", program], input="".join(plan), text=True, check=True)
        info = json.loads(subprocess.check_output([whylate, "info", "--json", full]))
        print(f"{info['records']:,} stamps and {info['switches']:,} switch records")
        arms: dict[str, list[str | Path]] = {
            "summary": [whylate, "summary", full],
            "--no-causes": [whylate, "summary", "--no-causes", full],
            "--no-causes, recorded with --no-switches": [whylate, "summary", "--no-causes", bare],
        }
        rounds = [{arm: seconds_of(arms[arm]) for arm in arms} for _ in range(ROUNDS)]
    print(f"{'':42} {'ms':>6} {'summary ÷ it':>13}")
    for arm in arms:
        milliseconds = 1000 * statistics.median(one[arm] for one in rounds)
        ratio = statistics.median(one["summary"] / one[arm] for one in rounds)
        print(f"{arm:42} {milliseconds:6.1f} {ratio:13.2f}")


if __name__ == "__main__":
    main()
