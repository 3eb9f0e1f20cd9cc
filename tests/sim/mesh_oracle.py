"""The mesh of examples/mesh, cycle by cycle, with lists for links. It shares nothing with the
simulator. At every edge it looks at every packet, and charges that cycle to one cause."""

from collections import Counter, defaultdict, deque

LOCAL = 4
STEP = [1, -1, 4, -4]


def random(seed, stream, index):
    for part in (stream, index, 0):
        seed = (seed + part + 1) * 0x9E3779B97F4A7C15 % 2**64
        seed ^= seed >> 32
    return seed


class Ledger:
    """From now on, a packet's time goes to this cause."""

    def __init__(self):
        self.now, self.open, self.ps = 0, {}, defaultdict(Counter)

    def charge(self, packet, cause):
        if packet in self.open:
            since, old = self.open[packet]
            if old == "visible":  # the FIFO's table gives this edge to the queue, if there is one
                old = "queued" if cause == "queued" else "in_flight"
            self.ps[packet[0]][old] += self.now - since
        self.open[packet] = self.now, cause


class Fifo:
    """Depth 8, two stages. The counts that each side saw at its last three edges stand for the
    synchronizers and the flag."""

    def __init__(self, ledger):
        self.ledger, self.entries, self.output = ledger, [], None
        self.reads = self.visible = 0
        self.seen_reads, self.seen_writes = deque([0] * 3), deque([0] * 3)
        self.before = (0, 0)

    def write(self, packet):
        if self.has_written() or self.is_full():
            return False
        self.entries.append(packet)
        self.ledger.charge(packet, "synchronizer")
        return True

    def has_written(self):
        return len(self.entries) > self.before[0]

    def is_full(self):
        return len(self.entries) - self.seen_reads[0] == 8

    def take(self):
        packet, self.output = self.output, None
        return packet

    def read(self):
        if not self.output and self.reads < self.visible:
            self.output = self.entries[self.reads]
            self.reads += 1

    def end_write_edge(self):
        self.seen_reads.append(self.before[1])
        self.seen_reads.popleft()

    def end_read_edge(self, head_cause):
        was_visible = self.visible
        self.seen_writes.append(self.before[0])
        self.seen_writes.popleft()
        self.visible = self.seen_writes[0]
        first = self.reads - bool(self.output)
        for n in range(first, self.visible):
            if n >= was_visible:
                cause = "visible"
            elif n > first:
                cause = "queued"
            else:
                cause = "in_flight" if self.reads > self.before[1] else head_cause
            self.ledger.charge(self.entries[n], cause)


class Mesh:
    def __init__(self, periods, load, packets, seed, stalls):
        self.periods, self.load, self.packets, self.seed = periods, load, packets, seed
        self.stalls, self.ledger, self.delivered = stalls, Ledger(), 0
        self.inject = [Fifo(self.ledger) for _ in range(16)]
        self.eject = [Fifo(self.ledger) for _ in range(16)]
        self.issued, self.queues = [0] * 16, [deque() for _ in range(16)]
        self.injected = [None] * 16
        self.ports = defaultdict(deque)  # by receiver and direction: (cycle sent, packet)
        self.freed = {}
        self.links = defaultdict(Counter)  # what each port did, in router cycles
        self.refusals = set()

    def is_stalled(self, unit):
        return any(
            s["unit"] == unit and s["begin_ps"] <= self.ledger.now < s["end_ps"]
            for s in self.stalls
        )

    def core(self, tile, cycle):
        queue = self.queues[tile]
        if self.issued[tile] < self.packets and random(self.seed, tile, cycle) % 100 < self.load:
            number = self.issued[tile]
            queue.append(((tile + 1) * 10**6 + number, random(self.seed, 16 + tile, number) % 16))
            self.issued[tile] += 1
            self.ledger.charge(queue[-1], "in_core")
        if queue and not self.is_stalled(f"core{tile}") and self.inject[tile].write(queue[0]):
            queue.popleft()
        self.inject[tile].end_write_edge()

    def forward(self, tile, cycle, packet, used):
        """Returns why not, or None."""
        across, down = packet[1] % 4 - tile % 4, packet[1] // 4 - tile // 4
        if not across and not down:
            if self.eject[tile].has_written():
                return "arbitration"
            return None if self.eject[tile].write(packet) else "backpressure"
        way = (0 if across > 0 else 1) if across else (2 if down > 0 else 3)
        key = tile + STEP[way], way
        if way in used:
            return "arbitration"
        if len(self.ports[key]) + (self.freed.get(key) == cycle) == 3:
            self.refusals.add((f"router{tile}->router{key[0]}", cycle))
            return "backpressure"
        used.add(way)
        self.ports[key].append((cycle, packet))
        self.ledger.charge(packet, "in_flight")
        return None

    def router(self, tile, cycle):
        stalled, used = self.is_stalled(f"router{tile}"), set()
        if not stalled:
            self.injected[tile] = self.injected[tile] or self.inject[tile].take()
            self.inject[tile].read()
        for way in ((cycle + turn) % 5 for turn in range(5)):
            port = self.ports[tile, way]
            arrived = [packet for sent, packet in port if sent < cycle]
            head = self.injected[tile] if way == LOCAL else arrived[0] if arrived else None
            if not head:
                continue
            if stalled:
                why = "own" if way == LOCAL else "backpressure"
            else:
                why = self.forward(tile, cycle, head, used)
            if way != LOCAL:
                link = self.links[f"router{tile - STEP[way]}->router{tile}"]
                link["stallCycles" if why else "transfers"] += 1
                link["held"] += 0 if why else cycle - port[0][0]
            if why:
                self.ledger.charge(head, why)
            elif way == LOCAL:
                self.injected[tile] = None
            else:
                port.popleft()
                self.freed[tile, way] = cycle
            for packet in arrived[1:]:
                self.ledger.charge(packet, "queued")
        self.inject[tile].end_read_edge("backpressure" if stalled else "queued")
        self.eject[tile].end_write_edge()

    def bank(self, tile, _cycle):
        fifo = self.eject[tile]
        if not self.is_stalled(f"bank{tile}"):
            if packet := fifo.take():
                self.ledger.charge(packet, None)
                self.delivered += 1
            fifo.read()
        fifo.end_read_edge("backpressure")

    def run(self):
        """For each packet's id, the picoseconds of each cause."""
        cycles = [0, 0, 0]
        while self.delivered < 16 * self.packets:
            self.ledger.now = min(n * ps for n, ps in zip(cycles, self.periods, strict=True))
            for fifo in self.inject + self.eject:
                fifo.before = len(fifo.entries), fifo.reads
            for part, tick in enumerate([self.core, self.router, self.bank]):
                if cycles[part] * self.periods[part] == self.ledger.now:
                    for tile in range(16):
                        tick(tile, cycles[part])
                    cycles[part] += 1
        return self.ledger.ps
