"""Times `whylate summary` on each foreign format at 1, 10 and 100 times a size.

Usage: run.py BUILD_DIRECTORY [FORMAT...]

The inputs come from small models, and every run must count the messages that the model made.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import foreign_traces as traces
import pyarrow.parquet

SCALES = (1, 10, 100)
ROUNDS = 3


def write_parquet(path: Path, size: int) -> int:
    table = pyarrow.Table.from_pylist(traces.requests(size))
    pyarrow.parquet.write_table(table, path, row_group_size=65_536)
    return size


# How to write a format, and its smallest size in lines or events.
FORMATS: dict[str, tuple[Callable[[Path, int], int], int]] = {
    "latseq": (traces.write_latseq, 44_000),
    "chrome": (traces.write_chrome, 5_000),
    "spans": (traces.write_spans, 5_000),
    "jsonl": (traces.write_json_lines, 5_000),
    "parquet": (write_parquet, 5_000),
    "metrics": (traces.write_metrics, 5_000),
    "o3pipeview": (traces.write_o3, 10_000),
    "chronon": (traces.write_chronon, 5_000),
    "ros2": (traces.write_ros2, 5_000),
}


@dataclass
class Arm:
    command: list[str]
    messages: int | None  # None for a peer, which counts none
    seconds: list[float] = field(default_factory=list)
    peak_mib: float = 0

    def run(self, scratch: Path) -> None:
        """A child of this process would inherit its peak memory, so GNU time starts the command."""
        start = time.perf_counter()
        output = subprocess.check_output(["time", "-f%M", f"-o{scratch}/peak", *self.command])
        self.seconds.append(time.perf_counter() - start)
        self.peak_mib = int((scratch / "peak").read_text()) / 1024
        if self.messages is not None and json.loads(output)["complete"] != self.messages:
            sys.exit(f"{self.command}: not the {self.messages} complete messages of the model")

    def median(self) -> float:
        return statistics.median(self.seconds)


def measure(whylate: Path, name: str, scratch: Path) -> None:
    write, size = FORMATS[name]
    arms = []
    for scale in SCALES:
        path = scratch / str(scale)
        arms.append(Arm([str(whylate), "summary", str(path), "--json"], write(path, size * scale)))
    has_peer = name == "ros2" and shutil.which("babeltrace2")
    peers = [Arm(["babeltrace2", "-o", "dummy", str(path)], None)] if has_peer else []
    for _ in range(ROUNDS):
        for arm in arms + peers:
            arm.run(scratch)
    for scale, arm in zip(SCALES, arms, strict=True):
        print(
            f"{name:<11}{size * scale:>10,}{arm.median():>9.3f}"
            f"{arm.median() / arms[0].median():>9.1f}{arm.median() / (size * scale) * 1e9:>10.0f}"
            f"{arm.peak_mib:>7.0f}"
        )
    for peer in peers:
        ratio = arms[-1].median() / peer.median()
        print(f"  that is {ratio:.1f} times babeltrace2's bare decoding ({peer.median():.3f} s)")


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    cache = (build / "CMakeCache.txt").read_text()
    has_ctf = "WHYLATE_CTF:BOOL=OFF" not in cache and "babeltrace2-NOTFOUND" not in cache
    print(f"{'format':<11}{'lines':>10}{'seconds':>9}{'ratio':>9}{'ns/line':>10}{'MiB':>7}")
    for name in sys.argv[2:] or [name for name in FORMATS if has_ctf or name != "ros2"]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(build / "bin" / "whylate", name, Path(scratch))


if __name__ == "__main__":
    main()
