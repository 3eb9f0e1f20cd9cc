"""A 3x3 crossbar, cycle by cycle, that knows which output each stalled input waits for."""

import random
from collections import Counter, deque

WAYS = 3


def crossbar(seed, cycles, inputs=0, outputs=0, load=0.25, ready=1.0, has_data=True):
    """`inputs` and `outputs` are the depths of its queues. In each 200 cycles two outputs stall,
    for times that overlap. Returns its signals, and for each (input, cycle of a transfer) the
    cycles that it waited for each output."""
    rng = random.Random(seed)
    signals = {
        f"{side}{n}_{s}": []
        for side in "sm"
        for n in range(WAYS)
        for s in ("valid", "ready", "data:16")
    }
    offers, waited, truth = [None] * WAYS, [Counter() for _ in range(WAYS)], {}
    before, after = [deque() for _ in range(WAYS)], [deque() for _ in range(WAYS)]
    stalls, granted = {}, [None] * WAYS
    for cycle in range(cycles):
        if cycle % 200 == 0:
            stalls = {
                way: (cycle + rng.randrange(20, 30), cycle + rng.randrange(60, 150))
                for way in rng.sample(range(WAYS), 2)
            }
        for n in range(WAYS):
            if not offers[n] and rng.random() < load and cycle < cycles - 50:
                offers[n] = rng.randrange(WAYS), rng.getrandbits(16)
        heads = [(q[0] if q else None) for q in before] if inputs else list(offers)
        has_room = [len(q) < inputs for q in before]
        moved = [False] * WAYS
        for way in range(WAYS):
            begin, end = stalls.get(way, (0, 0))
            takes = not begin <= cycle < end and rng.random() < ready
            asking = [n for n in range(WAYS) if heads[n] and heads[n][0] == way]
            if granted[way] is None and asking:
                granted[way] = rng.choice(asking)
            winner = granted[way]
            direct = heads[winner] if winner is not None else None
            shown = (after[way][0] if after[way] else None) if outputs else direct
            if direct and (len(after[way]) < outputs if outputs else takes):
                moved[winner], granted[way] = True, None
                after[way] += [direct] * bool(outputs)
            if outputs and shown and takes:
                after[way].popleft()
            signals[f"m{way}_valid"].append(shown is not None)
            signals[f"m{way}_ready"].append(takes)
            signals[f"m{way}_data:16"].append(shown[1] if shown else 0)
        for n, offer in enumerate(offers):
            accepts = has_room[n] if inputs else moved[n]
            signals[f"s{n}_valid"].append(offer is not None)
            signals[f"s{n}_ready"].append(accepts)
            signals[f"s{n}_data:16"].append(offer[1] if offer else 0)
            if inputs and moved[n]:
                before[n].popleft()
            if offer and accepts:
                before[n] += [offer] * bool(inputs)
                truth[n, cycle], waited[n], offers[n] = waited[n], Counter(), None
            elif offer:
                waited[n][heads[n][0]] += 1

    def path(name):
        return f"t.xbar.{name[0]}_{name[1:]}"

    return {path(n): v for n, v in signals.items() if has_data or "data" not in n}, truth
