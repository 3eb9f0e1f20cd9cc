"""What `record --sockets` costs Redis. Usage: run.py BUILD [ROUNDS]

redis-benchmark sends SET or GET from 50 clients, without pipelining, to Debian's redis-server on
loopback. Nothing is pinned. Each arm has its own server. They take short turns, so that the host's
moods fall on all alike, and the arms that wait are stopped. A ratio is that of the whole run's
times; its error is twice the standard one.
"""

import contextlib
import csv
import json
import math
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

REQUESTS = 10_000  # in a turn
ARMS = {"Redis alone": None, "--sockets": [], "--sockets --no-switches": ["--no-switches"]}


def cpu_us(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1000


@dataclass
class Arm:
    port: int
    pids: list[int]  # Redis, and then whylate
    seconds: list[float] = field(default_factory=list)

    def signal(self, number: int) -> None:
        os.kill(self.pids[-1], number)

    def take_turn(self, test: str) -> None:
        self.signal(signal.SIGCONT)
        load = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(self.port), "-t", test, "--csv"]
        table = subprocess.check_output([*load, "-n", str(REQUESTS)], text=True)
        self.signal(signal.SIGSTOP)
        [row] = csv.DictReader(table.splitlines())
        self.seconds.append(REQUESTS / float(row["rps"]))


def wait_for(port: int) -> None:
    for _ in range(1000):
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    sys.exit("redis-server did not start")


@contextlib.contextmanager
def serving(whylate: Path, flags: list[str] | None, capture: Path) -> Iterator[Arm]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    if flags is not None:
        command = [str(whylate), "record", "--sockets", "-q", *flags, "-o", str(capture), *command]
    with subprocess.Popen(command, cwd=capture.parent, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(port)
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            arm = Arm(port, [*map(int, children.split()), process.pid])
            arm.signal(signal.SIGSTOP)
            yield arm
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()


def main() -> None:
    whylate = Path(sys.argv[1]).resolve() / "bin/whylate"
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 60
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.ExitStack() as stack:
            arms = [
                stack.enter_context(serving(whylate, flags, Path(folder, f"run{number}")))
                for number, flags in enumerate(ARMS.values())
            ]
            for number in range(rounds):
                for turn in range(len(arms)):
                    arms[(number + turn) % len(arms)].take_turn(("set", "get")[number % 2])
            used = [[cpu_us(pid) / (rounds * REQUESTS) for pid in arm.pids] for arm in arms]
        for capture in Path(folder).glob("run*"):
            summary = json.loads(subprocess.check_output([whylate, "summary", "--json", capture]))
            if summary["complete"] < rounds * REQUESTS or summary["lost"]:
                sys.exit(f"only {summary['complete']:,} requests were recorded whole")
    print(f"{'':24} {'requests/s':>10} {'÷ alone':>15} {'CPU µs each: Redis':>20} {'whylate':>8}")
    for name, arm, (redis_us, *own_us) in zip(ARMS, arms, used, strict=True):
        mean = statistics.mean(arm.seconds)
        ratio = statistics.mean(arms[0].seconds) / mean
        residues = [a - ratio * b for a, b in zip(arms[0].seconds, arm.seconds, strict=True)]
        error = 2 * statistics.stdev(residues) / math.sqrt(rounds) / mean
        print(f"{name:24} {REQUESTS / mean:10,.0f} {ratio:7.3f} ± {error:5.3f}", end="")
        print(f" {redis_us:20.2f} {sum(own_us):8.2f}")


if __name__ == "__main__":
    main()
