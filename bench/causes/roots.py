"""How often the root is the one that planted.c planted: its thread, its cause and its function.

An answer is right, short or wrong. It is short if it names nothing false but stops before the root,
or lacks its function. Everything runs at ordinary priority.
"""

import collections
import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

KINDS = [
    "sleep",
    "fsync",
    "page-faults",
    "inlined-loop",
    "holder-runs",
    "holder-sleeps",
    "holder-preempted",
    "condition",
    "late-sender",
    "slow-backend",
    "quota",
    "activity",
]
NEED_WAKERS = {"condition", "slow-backend"}
LENGTHS_MS = [2, 5, 20]
SHORTEST_PROMISED_MS = 5

# The true steps on the way to a root that is in another thread.
ON_THE_WAY = {
    ("worker", "blocked", "lookup_route"),
    ("worker", "awaiting", "work"),
    ("loop", "awaiting", "run_event_loop"),
}


@dataclass(frozen=True)
class Root:
    role: str
    cause: str
    function: str | None


@contextlib.contextmanager
def cpu_quota(quota_us: int, period_us: int) -> Iterator[BinaryIO]:
    """The cgroup.procs of a new cgroup, of either version. It needs root."""
    version_1 = Path("/sys/fs/cgroup/cpu")
    is_version_1 = (version_1 / "cpu.cfs_quota_us").exists()
    group = (version_1 if is_version_1 else version_1.parent) / f"whylate-{os.getpid()}"
    group.mkdir()
    try:
        if is_version_1:
            (group / "cpu.cfs_period_us").write_text(str(period_us))
            (group / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (group / "cpu.max").write_text(f"{quota_us} {period_us}")
        with (group / "cgroup.procs").open("wb") as members:
            yield members
    finally:
        group.rmdir()


def plant(whylate: list[str], folder: Path, kind: str, ms: int, count: int) -> dict[str, Root]:
    """Records `folder`/planted in `folder`/run, and gives the true root of each faulty message."""
    command = [*whylate, "record", "-qf", "-o", "run", "--", "./planted", kind, str(ms), str(count)]
    with contextlib.ExitStack() as stack:
        period_us = max(ms, 10) * 1000
        members = (
            stack.enter_context(cpu_quota(period_us // 5, period_us)) if kind == "quota" else None
        )
        lines = subprocess.check_output(command, cwd=folder, stdin=members, text=True).splitlines()
    return {message: Root(*root) for message, *root in map(str.split, lines)}


def judge(kind: str, truth: Root, step: dict[str, Any]) -> str:
    given = Root(step["role"], step["cause"], step["function"])
    if given == truth:
        return "right" if kind != "activity" or step["on"] == "compaction" else "short"
    true_steps = {(truth.role, truth.cause, truth.function)}
    if kind in NEED_WAKERS or kind == "late-sender" or kind.startswith("holder"):
        true_steps |= ON_THE_WAY
    is_short = any(
        given.role == role and given.cause in (cause, "unknown") and given.function in (name, None)
        for role, cause, name in true_steps
    )
    return "short" if is_short else "wrong"


def measure(whylate: list[str], folder: Path, title: str, count: int, kinds: list[str]) -> None:
    doctor = json.loads(subprocess.check_output([*whylate, "doctor", "--json"], cwd=folder))
    sees_wakers = any("whoever ends it" in check["finding"] for check in doctor["checks"])
    print(f"\n{'roots, ' + title:24}" + "".join(f"{f'{ms} ms':>12}" for ms in LENGTHS_MS), end="")
    print("   (right/short/wrong)")
    promised: collections.Counter[str] = collections.Counter()
    everything: collections.Counter[str] = collections.Counter()
    wrong = []
    for kind in kinds:
        if kind == "quota" and os.geteuid() != 0:
            print(f"  {kind:22}  not run: making a cgroup needs root")
            continue
        can_be_seen = sees_wakers or kind not in NEED_WAKERS
        print(f"  {kind:22}", end="")
        for ms in LENGTHS_MS:
            truths = plant(whylate, folder, kind, ms, count)
            command = [*whylate, "explain", "run", "--json", "--worst", str(20 * count + 50)]
            answer = json.loads(subprocess.check_output(command, cwd=folder))
            verdicts = {message["id"]: message["verdict"] for message in answer["messages"]}
            outcomes: collections.Counter[str] = collections.Counter()
            for message, truth in truths.items():
                root = verdicts[message]["root"]
                outcome = judge(kind, truth, root)
                outcomes[outcome] += 1
                if outcome == "wrong":
                    given = Root(root["role"], root["cause"], root["function"])
                    wrong.append(f"{kind}, {ms} ms: {given} for {truth}")
            if ms >= SHORTEST_PROMISED_MS:
                everything += outcomes
                promised += outcomes if can_be_seen else collections.Counter()
            cell = "/".join(str(outcomes[each]) for each in ("right", "short", "wrong"))
            print(f"{cell:>12}", end="", flush=True)
        print("" if can_be_seen else "   needs root")
    for name, outcomes in (("right", promised), ("wrong", everything)):
        share = outcomes[name] / max(outcomes.total(), 1)
        print(f"  from 5 ms, {name}: {outcomes[name]} of {outcomes.total()} ({share:.1%})")
    for line in wrong:
        print(f"  wrong: {line}")
