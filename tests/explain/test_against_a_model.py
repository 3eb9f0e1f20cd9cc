"""Random pipelines with real queues. The model knows each message's path as it makes it, and works
out hops, percentiles and queueing by brute force; whylate sees only the records."""

import math
import random
from collections import defaultdict

import pytest

pytestmark = pytest.mark.sanitized


class Pipeline:
    """Workers in a row, each serving one message at a time. The last level fans out."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.depth = self.random.randint(1, 4)
        self.branches = self.random.randint(1, 3)
        self.renames = [self.random.random() < 0.4 for _ in range(self.depth)]
        self.free = defaultdict(int)
        self.lines = []
        self.spells = defaultdict(list)  # by thread: (start, end) inside some hop
        self.paths = {}  # by message: [(stage, time, thread)], or None if it was dropped
        self.used_times = set()
        self.next_id = 10**6

    def stamp(self, path, thread, time, stage, id_):
        while time in self.used_times:
            time += 1
        self.used_times.add(time)
        self.lines.append((thread, time, "stage", stage, id_))
        if path:
            self.spells[thread].append((max(path[-1][1], self.free[thread]), time))
            self.free[thread] = time
        return [*path, (stage, time, thread)]

    def serve(self, path, thread, stage, id_):
        ready = max(path[-1][1] + self.random.randint(10, 300), self.free[thread] + 5)
        path = self.stamp(path, thread, ready, f"{stage}.in", id_)
        work = self.random.randint(50, 900) + (40_000 if self.random.random() < 0.01 else 0)
        return self.stamp(path, thread, path[-1][1] + work, f"{stage}.out", id_)

    def link(self, path, id_):
        self.next_id += 1
        self.lines.append((path[-1][2], path[-1][1], "link", "-", id_, self.next_id))
        return self.next_id

    def send(self, message, time):
        id_ = message
        path = self.stamp([], "source", time, "made", id_)
        for level in range(self.depth):
            id_ = self.link(path, id_) if self.renames[level] else id_
            path = self.serve(path, f"worker{level}", f"s{level}", id_)
            if self.random.random() < 0.02:
                self.lines.append((path[-1][2], path[-1][1], "drop", "full", id_))
                self.paths[message] = None
                return
        children = [self.link(path, id_) for _ in range(self.branches)]
        ends = [self.serve(path, f"sink{n}", "sink", child) for n, child in enumerate(children)]
        self.paths[message] = max(ends, key=lambda end: end[-1][1])

    def queued_ns(self, start, end, thread):
        others = (spell for spell in self.spells[thread] if spell[1] != end)
        return sum(max(0, min(end, until) - max(start, since)) for since, until in others)


def nearest_rank(values, fraction):
    return sorted(values)[math.ceil(len(values) * fraction) - 1]


@pytest.mark.parametrize("seed", range(12))
def test_every_journey_and_percentile_equals_the_models(whylate, run, seed):
    model = Pipeline(seed)
    time = 10**9
    for message in range(300):
        time += model.random.randint(100, 3000)
        model.send(message, time)
    capture = run(model.lines)
    complete = {message: path for message, path in model.paths.items() if path}

    hop_times = defaultdict(list)
    messages = whylate.json("explain", capture, "--worst", 300)["messages"]
    assert sorted(int(message["id"]) for message in messages) == sorted(complete)
    for message in messages:
        path = complete[int(message["id"])]
        assert (message["total_ns"], message["flags"]) == (path[-1][1] - path[0][1], [])
        for hop, before, after in zip(message["hops"], path[:-1], path[1:], strict=True):
            assert (hop["from"], hop["to"], hop["ns"]) == (
                before[0],
                after[0],
                after[1] - before[1],
            )
            causes = {cause["cause"]: cause["ns"] for cause in hop["causes"]}
            assert causes.get("queued", 0) == model.queued_ns(before[1], after[1], after[2])
            assert sum(causes.values()) == hop["ns"]
            hop_times[hop["from"], hop["to"]].append(hop["ns"])
    totals = [message["total_ns"] for message in messages]
    assert totals == sorted(totals, reverse=True)

    summary = whylate.json("summary", capture)
    assert (summary["complete"], summary["dropped"]) == (len(complete), 300 - len(complete))
    assert [(hop["from"], hop["to"]) for hop in summary["hops"]] == list(hop_times)
    for found, times in zip(
        [*summary["hops"], summary["total"]], [*hop_times.values(), totals], strict=True
    ):
        expected = [nearest_rank(times, fraction) for fraction in (0.5, 0.99, 1)]
        assert [found["p50_ns"], found["p99_ns"], found["max_ns"]] == expected
    assert sum(hop["tail_share"] for hop in summary["hops"]) == pytest.approx(1)


def test_the_tail_belongs_to_the_hop_that_makes_it_not_to_the_longest(whylate, run):
    generator = random.Random(1)
    lines, totals = [], []
    for i in range(20_000):
        start = 10**9 + i * 10**6
        middle = start + generator.randint(300_000, 303_000)
        end = middle + generator.randint(900, 1100) + (200_000 if i % 50 == 7 else 0)
        lines += [
            ("a", start, "stage", "a", i),
            ("b", middle, "stage", "b", i),
            ("c", end, "stage", "c", i),
        ]
        totals.append(end - start)
    summary = whylate.json("summary", run(lines))
    assert summary["hops"][1]["tail_share"] > 0.95
    assert summary["total"]["max_ns"] == max(totals)
    for key, fraction in (("p50_ns", 0.5), ("p99_ns", 0.99)):
        assert 1 <= summary["total"][key] / nearest_rank(totals, fraction) <= 1.004


@pytest.mark.parametrize("seed", range(8))
def test_any_records_at_all_give_hops_and_causes_that_sum(whylate, run, seed):
    generator = random.Random(seed)
    ids = generator.choice([3, 20, 300])
    lines = []
    for time in range(10**9, 10**9 + 4000):
        thread, id_ = generator.choice("tuv"), generator.randrange(ids)
        lo = generator.randrange(100)
        lines += generator.choices(
            [
                (thread, time - generator.randrange(30), "stage", generator.choice("abcd"), id_),
                (thread, time, "link", "-", id_, generator.randrange(ids)),
                (thread, time, generator.choice(["drop", "discard", "cause", "lose"]), "x", id_),
                (thread, time, generator.choice(["held", "carried"]), "-", id_, 0, lo, lo + 9),
            ],
            weights=[12, seed % 4, 1, seed // 4],
        )
    capture = run(lines)
    for flags in ([], ["--from", "b", "--to", "c"]):
        summary = whylate.json("summary", capture, *flags)
        assert summary["messages"] == sum(summary[k] for k in ("complete", "dropped", "incomplete"))
        messages = whylate.json("explain", capture, "--worst", 10**6, *flags)["messages"]
        assert len(messages) == summary["complete"]
        for message in messages:
            assert sum(hop["ns"] for hop in message["hops"]) == message["total_ns"] < 5000
            assert all(sum(c["ns"] for c in hop["causes"]) == hop["ns"] for hop in message["hops"])
        whylate("explain", capture, "--worst", 50, *flags)
