"""Decoding and export beside babeltrace2 on the same records, and the cost of a streamed trace.

usage: run.py BUILD [MESSAGES] [ROUNDS]
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

STAMPS_PER_MESSAGE = 5
SIMULATED_BATCHES = 500_000
Words = Sequence[str | Path | int]


@dataclass
class Arm:
    name: str
    command: Words
    output: Path | None = None
    wall_s: list[float] = field(default_factory=list)
    cpu_s: list[float] = field(default_factory=list)
    peak_kib: int = 0

    def run(self, scratch: Path) -> None:
        """GNU time reports the peak, as a child of Python would start with Python's."""
        remove(self.output)
        peak = scratch / "peak"
        words = ["/usr/bin/time", "-f", "%M", "-o", peak, *self.command]
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.wall_s.append(time.perf_counter() - start)
        if status:
            sys.exit(f"{self.name} failed")
        self.cpu_s.append(usage.ru_utime + usage.ru_stime)
        self.peak_kib = max(self.peak_kib, int(peak.read_text()))

    @property
    def wall(self) -> float:
        return statistics.median(self.wall_s)

    @property
    def cpu(self) -> float:
        return statistics.median(self.cpu_s)

    def output_bytes(self) -> int:
        if not self.output:
            return 0
        files = self.output.iterdir() if self.output.is_dir() else [self.output]
        return sum(file.stat().st_size for file in files)


def remove(path: Path | None) -> None:
    if path and path.is_dir():
        shutil.rmtree(path)
    elif path:
        path.unlink(missing_ok=True)


def call(*words: str | Path | int) -> str:
    environment = {**os.environ, "WHYLATE_WHEN_FULL": "wait"}
    return subprocess.run(
        [str(word) for word in words], check=True, capture_output=True, text=True, env=environment
    ).stdout


def reading_arms(build: Path, scratch: Path, messages: int) -> list[Arm]:
    """Records the workload, copies it to CTF, and checks that both sides see all of it."""
    capture, ctf = scratch / f"capture-{messages}", scratch / f"ctf-{messages}"
    whylate = build / "bin/whylate"
    call(whylate, "record", "-o", capture, "--", build / "bench/export-pipeline", messages)
    ctf.mkdir()
    call(build / "bench/export-to-ctf", capture, ctf)
    counted = call("babeltrace2", ctf, "-c", "sink.utils.counter", "-p", "step=+0")
    theirs = int(re.findall(r"(\d+) Event messages", counted)[0])
    ours = int(call(build / "bench/export-decode", capture).split()[0])
    if not ours == theirs == messages * STAMPS_PER_MESSAGE:
        sys.exit(f"the two traces differ: {ours} and {theirs} records")

    def export(name: str, file: str, *flags: str) -> Arm:
        return Arm(name, [whylate, "export", capture, *flags, "-o", scratch / file], scratch / file)

    return [
        Arm("babeltrace2, dummy sink", ["babeltrace2", ctf, "-o", "dummy"]),
        Arm("decoding", [build / "bench/export-decode", capture]),
        export("Parquet", "records.parquet"),
        export("Perfetto, with hops and causes", "journeys.pftrace"),
        export("Perfetto, --layout records", "records.pftrace", "--layout", "records"),
        export("CSV", "records.csv"),
        export("Parquet, --table hops", "hops.parquet", "--table", "hops"),
    ]


def compare_reading(build: Path, scratch: Path, messages: int, rounds: int) -> None:
    arms = reading_arms(build, scratch, messages)
    shorter = reading_arms(build, scratch, messages // 4)
    for arm in shorter + arms * rounds:
        arm.run(scratch)
    records = messages * STAMPS_PER_MESSAGE
    print(f"{records:,} records; whole processes, medians of {rounds} interleaved runs\n")
    print("| Work | M records/s | Against babeltrace2 | CPU ns/record | Bytes/record | ", end="")
    print("Peak MiB, at a quarter and all |\n|---|---|---|---|---|---|")
    for arm, short in zip(arms, shorter, strict=True):
        size = f"{arm.output_bytes() / records:.1f}" if arm.output else ""
        print(
            f"| {arm.name} | {records / arm.wall / 1e6:.1f} | {arms[0].wall / arm.wall:.2f}x "
            f"| {arm.cpu / records * 1e9:.0f} | {size} "
            f"| {short.peak_kib / 1024:.0f}, {arm.peak_kib / 1024:.0f} |"
        )


def compare_streaming(build: Path, scratch: Path, rounds: int) -> None:
    def streamed(name: str, file: str) -> Arm:
        program = build / "examples/stream_trace"
        command: Words = [program, SIMULATED_BATCHES, scratch / "rings", name, scratch / file]
        return Arm(name, command, scratch / file)

    untraced = Arm("untraced", [build / "examples/cdc", "--batches", SIMULATED_BATCHES])
    arms = [streamed("perfetto", "streamed.pftrace"), streamed("chronon", "logs")]
    for arm in [untraced, *arms] * rounds:
        remove(scratch / "rings")
        arm.run(scratch)
    stats = json.loads((scratch / "logs/clock-stats.json").read_text())
    events = stats["events"]
    if stats["dropped_events"]:
        sys.exit("the streamed run lost events")
    print(f"\nThe two-clock model, {events:,} events, exported while it runs\n")
    print("| Format | Added ns/event | Added CPU ns/event | Bytes/event | Peak MiB |")
    print("|---|---|---|---|---|")
    for arm in arms:
        print(
            f"| {arm.name} | {(arm.wall - untraced.wall) / events * 1e9:.0f} "
            f"| {(arm.cpu - untraced.cpu) / events * 1e9:.0f} "
            f"| {arm.output_bytes() / events:.1f} | {arm.peak_kib / 1024:.0f} |"
        )


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    messages = int(sys.argv[2]) if len(sys.argv) > 2 else 600_000
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else 5
    with tempfile.TemporaryDirectory() as scratch:
        compare_reading(build, Path(scratch), messages, rounds)
        compare_streaming(build, Path(scratch), rounds)


if __name__ == "__main__":
    main()
