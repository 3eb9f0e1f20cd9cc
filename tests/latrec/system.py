"""A simulated RAN with its dApps, which stamps as libe3 does and knows each stamp's true source."""

import heapq
import itertools
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from latrec.ring_files import Stamp, write_ring

Steps = Iterator[None]


class Process:
    def __init__(self, system: "System", name: str, first_tid: int) -> None:
        self.name = name
        self.counter = itertools.count(1)
        self.message_ids = itertools.cycle(range(1, 1001))
        self.receiver = Thread(system, self, "libe3.inbound", first_tid)
        self.sender = Thread(system, self, "libe3.outbound", first_tid + 10)


class Thread:
    """Runs jobs one after another. A job yields before each stamp, to keep threads in step."""

    def __init__(self, system: "System", process: Process, role: str, tid: int) -> None:
        self.system, self.process, self.role, self.tid = system, process, role, tid
        self.time = 0
        self.jobs: list[Steps] = []
        self.stamps: list[Stamp] = []
        system.threads.append(self)

    def post(self, time: int, job: Steps) -> None:
        def arrive() -> None:
            self.jobs.append(job)
            if len(self.jobs) == 1:
                self.time = max(self.time, time)
                self.system.at(self.time, self.step)

        self.system.at(time, arrive)

    def step(self) -> None:
        try:
            next(self.jobs[0])
        except StopIteration:
            self.jobs.pop(0)
        if self.jobs:
            self.time += self.system.random.randrange(50, 9_000)
            self.system.at(self.time, self.step)

    def stamp(self, source: int, stage: str, seq: int, aux: int = 0, aux2: int = 0) -> Steps:
        self.stamps.append(Stamp(self.time, stage, seq, aux, aux2))
        self.system.sources[self.tid, self.time] = source
        yield


class System:
    def __init__(
        self,
        seed: int,
        slots: int,
        control_every: tuple[int, ...] = (4, 0),
        stalls: dict[tuple[str, int], int] | None = None,
    ) -> None:
        """`stalls` maps (stage, slot) to the nanoseconds that its first thread sleeps before it."""
        self.random = random.Random(seed)
        self.control_every = control_every
        self.stalls = dict(stalls or {})
        self.threads: list[Thread] = []
        self.sources: dict[tuple[int, int], int] = {}
        self.agenda: list[tuple[int, int, Callable[[], None]]] = []
        self.order = itertools.count()
        self.ran = Process(self, "ran", 100)
        self.dapps = [Process(self, f"dapp{i}", 101 + i) for i in range(len(control_every))]
        self.handler = Thread(self, self.ran, "e3controller.l1_kpm", 120)
        self.scheduler = Thread(self, self.ran, "e3controller.prb_block_gnb", 121)
        for slot in range(1, slots + 1):
            self.handler.post(1_000_000 + slot * 500_000, self.handle_slot(slot))
        while self.agenda:
            heapq.heappop(self.agenda)[2]()

    def at(self, time: int, action: Callable[[], None]) -> None:
        heapq.heappush(self.agenda, (time, next(self.order), action))

    def stall(self, thread: Thread, stage: str, slot: int) -> Steps:
        thread.time += self.stalls.pop((stage, slot), 0)
        yield

    def handle_slot(self, slot: int) -> Steps:
        for stage in ("RECORD_BEGIN", "PROCESS_BEGIN", "ENCODE_E3SM_BEGIN", "ENCODE_E3SM_DONE"):
            yield from self.handler.stamp(slot, stage, slot, 0, 5 * stage.startswith("ENCODE"))
        for dapp in self.dapps:
            yield from self.emit(self.handler, slot, slot, 5, dapp)
        yield from self.handler.stamp(slot, "WAIT_ENTER", slot)

    def emit(
        self, thread: Thread, slot: int, origin: int, kind: int, dapp: Process, acked: int = 0
    ) -> Steps:
        seq = next(thread.process.counter)
        yield from thread.stamp(slot, "EMIT_ENTER", seq, origin)
        yield from thread.stamp(slot, "ENQUEUE", seq, 0, kind)
        sender = thread.process.sender
        sender.post(thread.time, self.send(sender, slot, seq, kind, dapp, acked))

    def send(
        self, thread: Thread, slot: int, seq: int, kind: int, dapp: Process, acked: int
    ) -> Steps:
        message_id = next(thread.process.message_ids)
        yield from thread.stamp(slot, "DEQUEUE", seq, 0, kind)
        yield from self.stall(thread, "ENCODE_E3AP_DONE", slot)
        yield from thread.stamp(slot, "ENCODE_E3AP_DONE", seq, 32)
        for peer in [self.ran] if kind == 6 else self.dapps:
            job = self.receive(peer.receiver, slot, message_id, kind, dapp, acked)
            peer.receiver.post(thread.time + 2_000, job)
        yield from self.stall(thread, "SEND_DONE", slot)
        yield from thread.stamp(slot, "SEND_DONE", seq, message_id)

    def receive(
        self, thread: Thread, slot: int, message_id: int, kind: int, dapp: Process, acked: int
    ) -> Steps:
        seq = next(thread.process.counter)
        yield from thread.stamp(slot, "RECV", seq, 32)
        yield from thread.stamp(slot, "DECODE_E3AP_DONE", seq, message_id, kind)
        if kind == 6:
            yield from thread.stamp(slot, "APPLY_CONTROL_DONE", message_id, 1)
            on_air = self.scheduler.stamp(slot, "LIVE_ON_AIR", message_id, 0, 1)
            self.scheduler.post(thread.time, on_air)
            yield from self.emit(thread, slot, seq, 10, dapp, message_id)
            yield from thread.stamp(slot, "ACK_SENT", message_id)
        elif kind == 10 and thread.process is dapp:
            yield from thread.stamp(slot, "ACK_RECV", acked)
        elif kind == 5 and thread.process is not dapp:
            yield from thread.stamp(slot, "DROP", seq, 0, 8)
        elif kind == 5:
            yield from thread.stamp(slot, "DELIVER_BEGIN", seq)
            yield from self.stall(thread, "PROCESS_DONE", slot)
            yield from thread.stamp(slot, "PROCESS_DONE", seq)
            every = self.control_every[self.dapps.index(dapp)]
            if every and slot % every == 0:
                yield from self.emit(thread, slot, seq, 6, dapp)
            yield from thread.stamp(slot, "DELIVER_DONE", seq)

    def write(self, directory: Path, dapp_directory: Path | None = None, entries: int = 0) -> None:
        """The rings are left unflushed, so that only their stamps tell their processes."""
        for thread in self.threads:
            folder = directory if thread.process is self.ran else dapp_directory or directory
            write_ring(folder, f"{thread.role}.{thread.tid}", thread.stamps, entries, flushed=0)
