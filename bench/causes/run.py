"""How often the verdict names the fault that was planted. Usage: run.py BUILD [FAULTS] [SEED]

A verdict is right if both its hop and its cause are those of the plan (see plan.py). Every planted
fault is scored, also where the machine added a stall of its own. Run as root, it does all twice:
the second time as `nobody`, who sees only the switches of the pipeline's own threads. Where
that is allowed, pipelines start with real-time priority, which keeps other programs out of them.

Then roots.py judges the roots of other faults, at ordinary priority. FAULTS / 15 of each kind and
length are planted.
"""

import bisect
import collections
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import roots
from plan import KINDS, SHAPES, Fault, Plan, with_faults, without_faults

CAUSES = ["blocked", "running", "preempted", "queued", "retry", "awaiting", "unknown"]
OTHER_HOP = "other hop"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
REAL_TIME = ["chrt", "--fifo", "2"]
MESSAGES_WITHOUT_FAULTS = 1000
CLOCK_SLACK_NS = 2000


@dataclass
class Runner:
    """Runs copies of the programs, which any user can reach, as one user."""

    folder: Path
    prefix: list[str]
    priority: list[str]

    def whylate(self, *arguments: str, stdin: str = "") -> str:
        priority = self.priority if arguments[0] == "record" else []
        command = [*priority, *self.prefix, "./whylate", *arguments]
        return subprocess.check_output(command, cwd=self.folder, input=stdin, text=True)

    def record(self, plan: Plan) -> None:
        arguments = ["-q", "--force", "--ring-size", "1M", "-o", "run", "--", "./faulty-pipeline"]
        self.whylate("record", *arguments, stdin="".join(plan.lines))


@dataclass
class Score:
    table: collections.Counter[tuple[str, str]] = field(default_factory=collections.Counter)
    misses: list[str] = field(default_factory=list)
    followers: list[bool] = field(default_factory=list)
    hogs_named: list[bool] = field(default_factory=list)
    incidents: list[bool] = field(default_factory=list)

    def judge(self, shape: str, fault: Fault, messages: dict[str, Any]) -> None:
        message = messages.get(str(fault.message), {"hops": []})
        verdict = message.get("verdict") or {"from": "", "to": "", "cause": "unknown"}
        hop = (verdict["from"], verdict["to"])
        column = verdict["cause"] if hop in fault.hops else OTHER_HOP
        self.table[fault.kind, column] += 1
        if column != KINDS[fault.kind]:
            self.misses.append(f"{shape}, {fault.kind} in {min(fault.hops)}: {verdict}")
        if fault.kind.startswith("hog"):
            self.hogs_named.append(any(h.get("preempted_by") == "hog" for h in message["hops"]))
        if fault.holds_up_next:
            follower = messages.get(str(fault.message + 1), {}).get("verdict") or {}
            self.followers.append(follower.get("behind") == str(fault.message))

    def print(self, title: str) -> None:
        columns = [*CAUSES, OTHER_HOP]
        print(f"\n{title:24}" + "".join(f"{column:>11}" for column in columns))
        for kind in (kind for kind, cause in KINDS.items() if cause):
            print(f"  {kind:22}" + "".join(f"{self.table[kind, c] or '.':>11}" for c in columns))
        total = self.table.total()
        right = total - len(self.misses)
        print(f"  hop and cause right: {right} of {total} ({right / total:.1%})")
        for name, outcomes in {
            "the next message is queued behind the faulty one": self.followers,
            "the hog is named": self.hogs_named,
            "without faults, incidents that the switch records support": self.incidents,
        }.items():
            print(f"  {name}: {sum(outcomes)} of {len(outcomes)}")
        for miss in self.misses:
            print(f"  missed: {miss}")


def time_in_state(switches: list[tuple[int, str]], state: str, start_ns: int, end_ns: int) -> int:
    total_ns = 0
    index = max(bisect.bisect(switches, (start_ns, "")) - 1, 0)
    while index < len(switches) and switches[index][0] < end_ns:
        until_ns = min(switches[index + 1][0], end_ns) if index + 1 < len(switches) else end_ns
        if switches[index][1] == state:
            total_ns += until_ns - max(switches[index][0], start_ns)
        index += 1
    return total_ns


def support_for_incidents(runner: Runner) -> list[bool]:
    """For each incident: was a thread of that role in that state, for as long as it says?"""
    switches = collections.defaultdict(list)
    threads = collections.defaultdict(set)
    records = runner.whylate("export", "run", "--all-records", "--format", "jsonl", "-o", "-")
    for record in map(json.loads, records.splitlines()):
        if record["kind"] == "switch":
            switches[record["id"]].append((record["time_ns"], record["state"]))
        else:
            threads[record["role"]].add(record["tid"])
    incidents = json.loads(runner.whylate("summary", "run", "--json"))["incidents"]
    return [
        any(
            time_in_state(
                switches[tid],
                origin["cause"].replace("awaiting", "blocked"),
                origin["start_ns"],
                origin["end_ns"],
            )
            >= max(origin["cause_ns"] - CLOCK_SLACK_NS, 1)
            for tid in threads[origin["stream"]]
        )
        for origin in (incident["origin"] for incident in incidents)
    ]


def measure(runner: Runner, faults: int, dice: random.Random) -> Score:
    score = Score()
    can_hog_wake_up = bool(runner.priority)
    for shape, steps in SHAPES.items():
        plan = with_faults(steps, -(-faults // len(SHAPES)), can_hog_wake_up, dice)
        runner.record(plan)
        answer = runner.whylate("explain", "run", "--json", "--worst", str(plan.messages))
        messages = {message["id"]: message for message in json.loads(answer)["messages"]}
        for fault in plan.faults:
            score.judge(shape, fault, messages)
        runner.record(without_faults(steps, MESSAGES_WITHOUT_FAULTS))
        score.incidents += support_for_incidents(runner)
    return score


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    faults = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else random.randrange(10_000)
    print(f"{faults} faults for each user, seed {seed}")
    dice = random.Random(seed)
    users: dict[str, list[str]] = {"as this user": []}
    if os.geteuid() == 0:
        users = {"as root": [], "as nobody": AS_NOBODY}
    refused = subprocess.run([*REAL_TIME, "true"], capture_output=True, check=False).returncode
    priority = [] if refused else REAL_TIME
    if refused:
        print("real-time priority is refused, so other programs may add faults of their own")
    for title, prefix in users.items():
        with tempfile.TemporaryDirectory() as folder:
            for program in ("bin/whylate", "bench/faulty-pipeline", "bench/planted"):
                shutil.copy(build / program, folder)
            if prefix:
                shutil.chown(folder, 65534)
            measure(Runner(Path(folder), prefix, priority), faults, dice).print(title)
            count = max(faults // 15, 1)
            roots.measure([*prefix, "./whylate"], Path(folder), title, count, roots.KINDS)


if __name__ == "__main__":
    main()
