"""Scripts for the scripted producer, which keep the records that they ask for as the truth."""

import os
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

KINDS = ["stage", "link", "drop", "discard", "note", "cause", "range_held", "range_carried"]
TYPES = ["", "u64", "i64", "f64", "enum", "text"]


@dataclass
class Script:
    lines: list[str] = field(default_factory=list)
    events: list[tuple[str, list[list[str]]]] = field(default_factory=list)
    streams: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)

    def say(self, *words: object) -> None:
        self.lines.append("\t".join(map(str, words)) + "\n")

    def event(
        self, name: str, *fields: str, kind: str = "stage", space: str = "", child_space: str = ""
    ) -> int:
        """A field is "name:type", then optionally ":unit" and ":labels"."""
        parts = [(text.split(":") + ["", ""])[:4] for text in fields]
        words = [word for n, t, u, labels in parts for word in (n, TYPES.index(t), u, labels)]
        self.say("event", name, KINDS.index(kind), space, child_space, *words)
        self.events.append((name, parts))
        return len(self.events) - 1

    def stream(self, role: str) -> int:
        """Its clock has an edge each nanosecond."""
        self.say("stream", role, 10**9)
        self.streams.append(role)
        return len(self.streams) - 1

    def write(self, stream: int, time_ns: int, event: int, id_: int, *values: Any) -> None:
        self.say("write", stream, time_ns, event, id_, *values)
        name, fields = self.events[event]
        record = {"time_ns": time_ns, "stream": self.streams[stream], "event": name, "id": id_}
        for (field_name, type_, _, labels), value in zip(fields, values, strict=True):
            record[field_name] = labels.split(",")[value] if type_ == "enum" else value
        self.records.append(record)

    def stamp(self, event: int, id_: int, *values: Any) -> None:
        self.say("stamp", event, id_, *values)

    def take(self) -> str:
        """The lines since the last call."""
        text = "".join(self.lines)
        self.lines.clear()
        return text

    def record(self, build: Path, capture: Path, **variables: str) -> Path:
        with Producer(build, capture, **variables) as producer:
            producer.run(self)
        return capture


class Producer:
    """A running producer, which ends with the `with` block."""

    def __init__(self, build: Path, capture: Path, **variables: str) -> None:
        self.process = subprocess.Popen(
            [build / "tests/scripted-producer"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "WHYLATE_DIR": str(capture), **variables},
        )

    def run(self, script: Script, ask: int = 0) -> bool:
        """Returns, once the script has run, whether the id `ask` is chosen."""
        assert self.process.stdin and self.process.stdout
        script.say("ask", ask)
        self.process.stdin.write(script.take())
        self.process.stdin.flush()
        return int(self.process.stdout.readline()) == 1

    def __enter__(self) -> "Producer":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0


def cache_script(count: int, seed: int = 1) -> Script:
    """Hits and misses of two caches, with a field of every type, each at a time of its own."""
    script = Script()
    chance = random.Random(seed)
    shared = ("address:u64", "kind:enum::read,write,fetch")
    hit = script.event("l1.hit", *shared, kind="note")
    miss = script.event(
        "l1.miss", *shared, "latency:u64:Cycle", "slack:i64", "load:f64", "who:text", kind="note"
    )
    streams = [script.stream("cpu0.l1"), script.stream("cpu1.l1")]
    time_ns = 0
    for id_ in range(count):
        time_ns += chance.randint(1, 40)
        values: list[Any] = [
            chance.choice([chance.getrandbits(12), 2**64 - 1 - id_]),
            chance.randrange(3),
        ]
        if chance.random() < 0.5:
            values += [
                chance.randint(5, 130),
                chance.randint(-300, 200),
                round(chance.gauss(0.3, 2), 3),
                chance.choice(["dma", "cpu core", "=SUM(1)"]),
            ]
        script.write(chance.choice(streams), time_ns, miss if values[2:] else hit, id_, *values)
    return script
