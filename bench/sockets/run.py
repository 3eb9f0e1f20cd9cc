"""What `record --sockets` costs Redis. Usage: run.py BUILD [ROUNDS]

redis-benchmark sends SET and GET from 50 clients, without pipelining, to Debian's redis-server on
loopback. Nothing is pinned. The arms take turns, each time with a new server, and a ratio is the
median of those within a round.
"""

import csv
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

REQUESTS = 50_000  # of each command
ARMS = {"Redis alone": None, "--sockets": [], "--sockets --no-switches": ["--no-switches"]}


class Result(NamedTuple):
    per_second: float
    server_us: float  # of CPU time for each request
    collector_us: float


def cpu_us(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1000


def wait_for(port: int) -> None:
    for _ in range(1000):
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    sys.exit("redis-server did not start")


def measure(whylate: Path, flags: list[str] | None, folder: Path) -> Result:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    if flags is not None:
        command = [str(whylate), "record", "--sockets", "-qf", *flags, "-o", "run", "--", *command]
    load = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "-t", "set,get", "--csv"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(port)
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            pids = [process.pid] if flags is None else [int(children), process.pid]
            before = [cpu_us(pid) for pid in pids]
            table = subprocess.check_output([*load, "-n", str(REQUESTS)], text=True)
            used = [
                (cpu_us(pid) - us) / (2 * REQUESTS) for pid, us in zip(pids, before, strict=True)
            ]
        finally:
            process.terminate()
    if flags is not None:
        summary = json.loads(
            subprocess.check_output([whylate, "summary", "--json", folder / "run"])
        )
        if summary["complete"] < 2 * REQUESTS or summary["lost"]:
            sys.exit(f"only {summary['complete']:,} requests were recorded whole")
    rates = [float(row["rps"]) for row in csv.DictReader(table.splitlines())]
    return Result(statistics.harmonic_mean(rates), used[0], sum(used[1:]))


def main() -> None:
    whylate = Path(sys.argv[1]).resolve() / "bin/whylate"
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 21
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            {arm: measure(whylate, flags, Path(folder)) for arm, flags in ARMS.items()}
            for _ in range(count)
        ]
    print(f"{'':24} {'requests/s':>10} {'÷ alone':>8} {'quartiles':>12}", end="")
    print(f" {'Redis, µs each':>15} {'whylate, µs each':>17}")
    for arm in ARMS:
        result = Result(*map(statistics.median, zip(*(one[arm] for one in rounds), strict=True)))
        ratios = [one[arm].per_second / one["Redis alone"].per_second for one in rounds]
        low, middle, high = statistics.quantiles(ratios)
        print(f"{arm:24} {result.per_second:10,.0f} {middle:8.3f} {low:6.2f}-{high:5.2f}", end="")
        print(f" {result.server_us:15.2f} {result.collector_us:17.2f}")


if __name__ == "__main__":
    main()
