"""Random pipelines, composed of the ordinary ways of stamping a program.

The generator knows each message's start, total and fate because it makes them, and holds no rule
of the engine's. Its output is a script for tests/record/script.c.
"""

import random
from dataclasses import dataclass

US, MS = 10**3, 10**6
START = 10**9
THREADS = 60
STALL = 900 * MS


@dataclass
class Message:
    id: int
    start: int
    end: int = 0
    status: str = "complete"
    stages: int = 0
    stalls_at: int = -1  # the count of its stages at which it is held up
    stalled: str | None = None  # the stage that it was late for

    @property
    def total(self):
        return self.end - self.start


class Pipeline:
    """Each block is a function (message, id, time, thread) -> (id, time, thread)."""

    def __init__(self, seed, records, wraps=None, troubled=False, lossy=False):
        self.dice = random.Random(seed)
        self.wraps = self.dice.choice([0, 0, 4096]) if wraps is None else wraps
        self.troubled = troubled
        self.lines, self.messages = [], []
        self.names = self.threads = self.children = 0
        self.families = []
        kinds = [self.make_kind() for _ in range(self.dice.choice([1, 1, 2, 3]))]
        planted_at = records * self.dice.uniform(0.1, 0.9)
        self.planted = None
        time = START
        while len(self.lines) < records:
            time += self.dice.randint(20, 40) * MS
            count = len(self.messages)
            message = Message(count % self.wraps if self.wraps else count, time)
            if not self.planted and len(self.lines) >= planted_at:
                message.stalls_at = self.dice.randint(1, 12)
            self.messages.append(message)
            self.dice.choice(kinds)(message)
            self.planted = message if message.stalled else self.planted
        self.lines.sort(key=lambda line: line[1])
        for at in self.dice.sample(range(len(self.lines)), 12 * lossy):
            self.lines[at] = (*self.lines[at][:2], "lose", "-", 0)

    def name(self, family):
        self.names += 1
        return f"{family}{self.names}"

    def thread(self):
        self.threads += 1
        return f"t{self.threads % THREADS}"

    def child(self):
        self.children += 1
        return 10**7 + (self.children % (16 * self.wraps) if self.wraps else self.children)

    def stamp(self, message, id_, time, thread, stage, ns, counts=True):
        time += int(ns * self.dice.uniform(0.9, 1.1))
        if counts and message.stages == message.stalls_at:
            time += STALL
            message.stalled = stage
        message.stages += counts
        self.lines.append((thread, time, "stage", stage, id_))
        message.end = max(message.end, time) if counts else message.end
        return time

    def link(self, time, thread, parent, child):
        self.lines.append((thread, time, "link", "-", parent, child))

    def make_kind(self):
        self.scale = self.dice.choice([2, 10, 300]) * US
        first, thread = self.name("begin"), self.thread()
        body = self.make_branch(2, thread)

        def run(message):
            self.stamp(message, message.id, message.start, thread, first, 0)
            body(message, message.id, message.start, thread)

        return run

    def make_branch(self, depth, thread, ends_plainly=False):
        """Some blocks and an ending. Returns the time of its own last stage, and its id there."""
        simple = [self.step, self.move, self.optional, self.loop, self.forward, self.remote_call]
        linked = [self.call, self.scatter, self.side_branch] if depth else []
        families = simple + [self.gather] + linked * 2 + ([] if ends_plainly else [self.rename])
        blocks = []
        for _ in range(self.dice.randint(1, 3)):
            family = self.dice.choice(families if self.threads < THREADS - 12 else [self.step])
            self.families.append(family.__name__)
            block, thread = family(depth - 1, thread)
            blocks.append(block)
        endings = [self.end, self.two_ends, self.tokens, self.subscribers, self.send_returned]
        plain = ends_plainly or self.threads >= THREADS - 6
        family = self.end if plain else self.dice.choice(endings + [self.fan_out] * depth)
        self.families.append(family.__name__)
        ending = family(depth - 1, thread)

        def run(message, id_, time, _):
            for block in blocks:
                id_, time = block(message, id_, time)
            return ending(message, id_, time)

        run.thread = thread
        return run

    def stepper(self, family, thread, ns=None):
        stage, ns = self.name(family), ns or self.scale * self.dice.randint(1, 4)
        return lambda message, id_, time: self.stamp(message, id_, time, thread, stage, ns)

    def step(self, depth, thread):
        step = self.stepper("step", thread)
        return (lambda message, id_, time: (id_, step(message, id_, time))), thread

    def move(self, depth, thread):
        return self.step(depth, self.thread())

    def optional(self, depth, thread):
        share, step = self.dice.choice([0.02, 0.3, 0.7]), self.stepper("maybe", thread)

        def run(message, id_, time):
            return id_, step(message, id_, time) if self.dice.random() < share else time

        return run, thread

    def loop(self, depth, thread):
        step = self.stepper("turn", thread)

        def run(message, id_, time):
            for _ in range(self.dice.randint(2, 5)):
                time = step(message, id_, time)
            return id_, time

        return run, thread

    def forward(self, depth, thread):
        stage, ns = self.name("forward"), self.scale
        routers = [self.thread() for _ in range(3)]

        def run(message, id_, time):
            for router in routers:
                time = self.stamp(message, id_, time, router, stage, ns)
            return id_, time

        return run, self.thread()

    def remote_call(self, depth, thread):
        server = self.thread()
        steps = [self.stepper("ask", thread), self.stepper("serve", server)]
        steps += [self.stepper("answer", server), self.stepper("got", thread)]

        def run(message, id_, time):
            for step in steps:
                time = step(message, id_, time)
            return id_, time

        return run, thread

    def gather(self, depth, thread):
        """Scatter and gather under one id."""
        shards, ns = [self.thread() for _ in range(3)], self.scale
        take, done, joined = self.name("shard"), self.name("part"), self.stepper("joined", thread)

        def run(message, id_, time):
            begun = [self.stamp(message, id_, time, shard, take, ns) for shard in shards]
            ends = [
                self.stamp(message, id_, at, shard, done, 5 * ns)
                for shard, at in zip(shards, begun, strict=True)
            ]
            return id_, joined(message, id_, max(ends))

        return run, thread

    def spawner(self, depth, thread, ends_plainly):
        """Links a new id, and runs a branch on it in another thread."""
        worker = self.thread()
        take = self.stepper("take", worker)
        body = self.make_branch(depth, worker, ends_plainly)

        def run(message, id_, time):
            child = self.child()
            self.link(time + 1, thread, id_, child)
            return child, body(message, child, take(message, child, time), worker)

        run.thread = body.thread
        return run

    def rename(self, depth, thread):
        before, worker = self.stepper("hand", thread), self.thread()
        take = self.stepper("renamed", worker)

        def run(message, id_, time):
            time, child = before(message, id_, time), self.child()
            self.link(time + 1, thread, id_, child)
            return child, take(message, child, time)

        return run, worker

    def scatter(self, depth, thread, width=3):
        before, links_back = self.stepper("query", thread), self.dice.random() < 0.5
        spawn, after = self.spawner(depth, thread, True), self.stepper("resume", thread)

        def run(message, id_, time):
            time = before(message, id_, time)
            branches = [spawn(message, id_, time + n) for n in range(width)]
            for child, end in branches if links_back else []:
                self.link(end + 1, spawn.thread, child, id_)
            return id_, after(message, id_, max(end for _, end in branches))

        return run, thread

    def call(self, depth, thread):
        return self.scatter(depth, thread, width=1)

    def side_branch(self, depth, thread):
        """The parent goes on without waiting."""
        before, spawn = self.stepper("note", thread), self.spawner(depth, thread, True)

        def run(message, id_, time):
            time = before(message, id_, time)
            spawn(message, id_, time)
            return id_, time + 2

        return run, thread

    def end(self, depth, thread):
        step = self.stepper("end", thread)

        def run(message, id_, time):
            fate = self.dice.random() if self.troubled and message.stalls_at < 0 else 1
            if fate < 0.003:
                message.status = "incomplete"
                return time
            return step(message, id_, time)

        return run

    def two_ends(self, depth, thread):
        share = self.dice.choice([0.01, 0.5])
        steps = self.stepper("miss", thread), self.stepper("hit", thread)
        return lambda message, id_, time: steps[self.dice.random() > share](message, id_, time)

    def tokens(self, depth, thread):
        loop, _ = self.loop(depth, thread)
        return lambda message, id_, time: loop(message, id_, time)[1]

    def subscribers(self, depth, thread):
        readers, ns = [self.thread() for _ in range(3)], self.scale
        publish, take, done = self.stepper("publish", thread), self.name("read"), self.name("done")

        def run(message, id_, time):
            time = publish(message, id_, time)
            for reader in readers:
                begun = self.stamp(message, id_, time, reader, take, ns)
                self.stamp(message, id_, begun, reader, done, 5 * ns)
            return time

        return run

    def send_returned(self, depth, thread):
        receiver, ns, sent = self.thread(), self.scale, self.name("sent")
        steps = [self.stepper("prepare", thread), self.stepper("send", thread)]
        receive, done = self.stepper("receive", receiver, 4 * ns), self.stepper("got", receiver, ns)

        def run(message, id_, time):
            for step in steps:
                time = step(message, id_, time)
            self.stamp(message, id_, time, thread, sent, self.dice.uniform(1, 8) * ns, counts=False)
            return done(message, id_, receive(message, id_, time))

        return run

    def fan_out(self, depth, thread):
        before, spawn = self.stepper("emit", thread), self.spawner(depth, thread, False)

        def run(message, id_, time):
            time = before(message, id_, time)
            for n in range(self.dice.randint(1, 3)):
                spawn(message, id_, time + n)
            if self.troubled and not self.wraps and self.dice.random() < 0.002:
                spawn(message, id_, time + self.dice.randint(1, 200) * 10**9)
            return time

        return run
