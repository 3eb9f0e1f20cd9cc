"""Pipelines, the faults planted in them, and what counts as the right verdict for each."""

import random
from dataclasses import dataclass

# In the order of enum fault_kind, with the cause that each must get.
KINDS = {
    "none": "",
    "sleep": "blocked",
    "held lock": "blocked",
    "busy loop": "running",
    "hog at work": "preempted",
    "hog at wake-up": "preempted",
    "burst": "queued",
    "retry": "retry",
    "await hog": "",
}
PERIOD_NS = 500_000
MESSAGES_PER_FAULT = 56
FAULT_NS = (5_000_000, 12_000_000)
BURST_SERVICE_NS = 400_000


@dataclass(frozen=True)
class Step:
    name: str
    process: int
    next: tuple[str, ...] = ()
    threads: int = 1


SHAPES = {
    "chain": [
        Step("parse", 0, ("route",)),
        Step("route", 0, ("encode",)),
        Step("encode", 1, ("store",)),
        Step("store", 2),
    ],
    "fan-out": [
        Step("split", 0, ("audio", "video")),
        Step("audio", 0),
        Step("video", 1, ("show",)),
        Step("show", 2),
    ],
    "merge": [
        Step("split", 0, ("left", "right")),
        Step("left", 0, ("join",)),
        Step("right", 1, ("join",)),
        Step("join", 2, ("store",)),
        Step("store", 2),
    ],
    "worker pool": [
        Step("accept", 0, ("work",)),
        Step("work", 1, ("reply",), threads=3),
        Step("reply", 2),
    ],
}


@dataclass(frozen=True)
class Fault:
    """The verdict of `message` is right if it names one of `hops` and the cause of `kind`."""

    kind: str
    message: int
    hops: frozenset[tuple[str, str]]
    holds_up_next: bool


class Plan:
    """The input of the program faulty-pipeline, and the faults in it."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.faults: list[Fault] = []
        self.lines = []
        self.messages = 0
        self.time_ns = 0
        names = [step.name for step in steps]
        for step in steps:
            first, second, *_ = [*map(names.index, step.next), -1, -1]
            numbers = f"{step.process} {step.threads} {len(self.hops_into(step))} {first} {second}"
            self.lines.append(f"step {step.name} {numbers}\n")

    def hops_into(self, step: Step) -> frozenset[tuple[str, str]]:
        sources = [f"{other.name}.out" for other in self.steps if step.name in other.next]
        return frozenset((source, f"{step.name}.in") for source in sources or ["sent"])

    def send(self, kind: str = "none", step: int = 0, count: int = 0, ns: int = 0) -> None:
        self.messages += 1
        self.time_ns += 0 if kind == "burst" else PERIOD_NS
        fault = f"{list(KINDS).index(kind)} {step} {count} {ns}"
        self.lines.append(f"send {self.messages} {self.time_ns} {fault}\n")

    def send_plain(self, count: int) -> None:
        for _ in range(count):
            self.send()

    def plant(self, kind: str, dice: random.Random) -> None:
        # Which of a pool's threads will wake cannot be planned.
        step = dice.choice([s for s in self.steps if s.threads == 1 or kind != "hog at wake-up"])
        number = self.steps.index(step)
        ns = dice.randint(*FAULT_NS)
        hops = frozenset({(f"{step.name}.in", f"{step.name}.out")})
        if kind == "burst":  # its last message is judged
            hops = self.hops_into(step)
            for _ in range(ns // BURST_SERVICE_NS * step.threads):
                self.send(kind, number, ns=BURST_SERVICE_NS)
        elif kind == "retry":
            hops = frozenset({(f"{step.name}.in", f"{step.name}.in")})
            count = dice.randint(1, 3)
            self.send(kind, number, count, ns // count)
        elif kind == "hog at wake-up":
            hops = self.hops_into(step)
            self.send("await hog", number)
            self.time_ns += 2 * PERIOD_NS
            self.send(kind, number, ns=ns)
        else:
            self.send(kind, number, ns=ns)
        holds_up_next = step.threads == 1 and kind != "burst"
        self.faults.append(Fault(kind, self.messages, hops, holds_up_next))


def with_faults(steps: list[Step], count: int, can_hog_wake_up: bool, dice: random.Random) -> Plan:
    """Only a real-time hog is sure to keep a woken thread from its CPU."""
    hogs = ["hog at work", "hog at wake-up"] if can_hog_wake_up else ["hog at work"]
    plan = Plan(steps)
    plan.send_plain(MESSAGES_PER_FAULT)
    for _ in range(count):
        kinds = ["sleep", "held lock", "busy loop", dice.choice(hogs), "burst", "retry"]
        plan.plant(dice.choice(kinds), dice)
        plan.send_plain(MESSAGES_PER_FAULT + dice.randint(-10, 10))
    return plan


def without_faults(steps: list[Step], messages: int) -> Plan:
    plan = Plan(steps)
    plan.send_plain(messages)
    return plan
