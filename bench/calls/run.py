"""What `record --function` costs a call and a new thread. Usage: run.py BUILD; it needs root."""

import json
import statistics
import subprocess
import sys
import tempfile

ROUNDS = 7


def main(build: str) -> None:
    whylate = f"{build}/bin/whylate"
    if "--usdt can be used" not in subprocess.check_output([whylate, "doctor"], text=True):
        print("skipped: `whylate doctor` says why calls cannot be recorded here")
        return
    with tempfile.TemporaryDirectory() as folder:
        record = [whylate, "record", "-qf", "-o", f"{folder}/run"]
        arms = {"alone": [], "record": record, "--function": [*record, "--function", "handle"]}
        figures: dict[str, list[list[float]]] = {arm: [] for arm in arms}
        for _ in range(ROUNDS):
            for arm, words in arms.items():
                printed = subprocess.check_output([*words, f"{build}/bench/calls"])
                figures[arm].append([float(word) / 1000 for word in printed.split()])
        summary = subprocess.check_output([whylate, "summary", "--json", f"{folder}/run"])
    print(f"{'':12} {'a call, µs':>12} {'a new thread, µs':>18}")
    for arm, rows in figures.items():
        call, thread = map(statistics.median, zip(*rows, strict=True))
        print(f"{arm:12} {call:12.3f} {thread:18.1f}")
    print(f"the recorded time of a call: {json.loads(summary)['total']['p50_ns'] / 1000:.1f} µs")


main(sys.argv[1])
