"""Whether counts hold and memory stays flat in a long recording. Usage: run.py BUILD [RECORDS]

Four processes stamp RECORDS in all under `whylate record`, and before that a tenth as many. The
default takes seconds; 1e9 takes minutes and about 5 GB in the temporary directory.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROCESSES = 4
STAGES = 5
DEFAULT_RECORDS = 50_000_000


def run_watching_memory(command: list[str], folder: str) -> tuple[str, float, float]:
    """Its output, its own peak MiB without its children's, and its seconds."""
    output = Path(folder, "output")
    start = time.monotonic()
    peak_kib = 0
    with output.open("w") as file, subprocess.Popen(command, stdout=file) as process:
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kib = int(found[1]) if found else peak_kib
            time.sleep(0.005)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return output.read_text(), peak_kib / 1024, time.monotonic() - start


def soak(build: Path, records: int, policy: str) -> None:
    whylate = str(build / "bin/whylate")
    messages = records // PROCESSES // STAGES
    written = messages * PROCESSES * STAGES
    with tempfile.TemporaryDirectory() as folder:
        capture = f"{folder}/run"
        record = [whylate, "record", "-q", "-o", capture, "--when-full", policy, "--"]
        program = [str(build / "bench/soak"), str(PROCESSES), str(messages)]
        peaks, collector_mib, record_seconds = run_watching_memory(record + program, folder)
        stored = sum(file.stat().st_size for file in Path(capture).iterdir())
        info = json.loads(subprocess.check_output([whylate, "info", "--json", capture]))
        _, summary_mib, summary_seconds = run_watching_memory([whylate, "summary", capture], folder)
    print(
        f"{policy:<10}{written:>15,}{info['records']:>15,}{info['lost']:>13,}{stored / 1e9:>7.2f}"
        f"{max(map(int, peaks.split())) / 1024:>9.1f}{collector_mib:>11.1f}{summary_mib:>9.1f}"
        f"{record_seconds:>10.1f}{summary_seconds:>9.1f}",
        flush=True,
    )
    if info["records"] + info["lost"] != written or info["loss_unknown"]:
        sys.exit("written is not read + lost")


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    records = int(float(sys.argv[2])) if len(sys.argv) > 2 else DEFAULT_RECORDS
    print(f"{'':<60}{'peak MiB':^29}{'seconds':^19}")
    print(
        f"{'when full':<10}{'written':>15}{'read':>15}{'lost':>13}{'GB':>7}"
        f"{'program':>9}{'collector':>11}{'summary':>9}{'record':>10}{'summary':>9}"
    )
    soak(build, records // 10, "overwrite")
    soak(build, records // 10, "wait")
    soak(build, records, "wait")


if __name__ == "__main__":
    main()
