"""The events of one FIFO between an always-ready source and sink, from unwrapped counts and exact
fractions. It shares nothing with the simulator."""

from collections import deque
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Event:
    time: Fraction
    side: str  # "write" or "read"
    cycle: int
    phase: int
    name: str
    transaction: int
    value: int = 0

    @property
    def ns(self):
        return int(self.time * 10**9)


class Writer:
    def __init__(self, depth, stages):
        self.depth, self.count, self.full, self.refused = depth, 0, False, 0
        self.seen_reads = deque([0] * stages)

    def edge(self, reads):
        if not self.full:
            self.count += 1
            yield 1, "write", self.count
        elif self.refused <= self.count:
            self.refused = self.count + 1
            yield 0, "refused", self.refused
        self.seen_reads.append(reads)
        full = self.count - self.seen_reads.popleft() == self.depth
        if full != self.full:
            self.full = full
            yield 1, "full", 0, int(full)


class Reader:
    def __init__(self, stages):
        self.count, self.visible, self.empty, self.output = 0, 0, True, None
        self.seen_writes = deque([0] * stages)

    def edge(self, writes):
        if self.output:
            yield 0, "consume", self.output
            self.output = None
        if not self.empty:
            self.count += 1
            self.output = self.count
            yield 1, "read", self.count
            yield 1, "output", self.count
        self.seen_writes.append(writes)
        seen = self.seen_writes.popleft()
        while self.visible < seen:
            self.visible += 1
            yield 1, "visible", self.visible
        if (self.count == seen) != self.empty:
            self.empty = not self.empty
            yield 1, "empty", 0, int(self.empty)


def fifo_events(write_hz, read_hz, read_phase_ps, depth, stages, batches):
    """In the order of each side's own stream."""
    writer, reader = Writer(depth, stages), Reader(stages)
    write_cycle = read_cycle = 0
    events = []
    for _ in range(batches):
        write_time = Fraction(write_cycle, write_hz)
        read_time = Fraction(read_cycle, read_hz) + Fraction(read_phase_ps, 10**12)
        writes, reads = writer.count, reader.count
        if write_time <= read_time:
            events += [Event(write_time, "write", write_cycle, *e) for e in writer.edge(reads)]
            write_cycle += 1
        if read_time <= write_time:
            events += [Event(read_time, "read", read_cycle, *e) for e in reader.edge(writes)]
            read_cycle += 1
    return events
