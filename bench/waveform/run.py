"""`summary` of VCDs of 100 MB and 1 GB, beside `wc -l`, which only reads them.

usage: run.py BUILD [OTHERS]...

OTHERS is how many signals change in a cycle besides the handshakes: 40 and 4 unless given.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(*command: object) -> tuple[float, int, bytes]:
    """Seconds, peak KiB and output."""
    start = time.perf_counter()
    with subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss, output


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1])
    print(f"{'others':>6}{'MB':>6}{'transfers':>12}{'MB/s':>7}{'peak MiB':>10}{'wc -l MB/s':>12}")
    for others in sys.argv[2:] or ["40", "4"]:
        for size in (10**8, 10**9):
            with tempfile.NamedTemporaryFile(suffix=".vcd") as vcd:
                command = [str(build / "bench/make_vcd"), str(size), others]
                made = subprocess.run(command, stdout=vcd, stderr=subprocess.PIPE, check=True)
                reading_s = measure("wc", "-l", vcd.name)[0]
                seconds, kib, output = measure(build / "bin/whylate", "summary", vcd.name, "--json")
            transfers = json.loads(output)["complete"]
            if transfers != int(made.stderr):
                sys.exit(f"found {transfers} transfers of {int(made.stderr)}")
            megabytes = size // 10**6
            print(
                f"{others:>6}{megabytes:>6}{transfers:>12,}{megabytes / seconds:>7.0f}"
                f"{kib / 1024:>10.0f}{megabytes / reading_s:>12.0f}"
            )


if __name__ == "__main__":
    main()
