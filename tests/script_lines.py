"""Lines for tests/record/script.c, and ways to ask about what it recorded."""

MS = 1_000_000
START = 10**9


def chain(id_, start, stages, threads=None, gaps=None):
    """A message through `stages`, 1 µs apart unless `gaps` says otherwise for a stage."""
    now = start
    for i, stage in enumerate(stages):
        now += (gaps or {}).get(stage, 1000 if i else 0)
        yield ((threads or {}).get(stage, stage), now, "stage", stage, id_)


def routine(stages, count=20, **options):
    return [line for i in range(count) for line in chain(i, START + i * MS, stages, **options)]


def only(whylate, capture, id_, *flags):
    (message,) = whylate.json("explain", capture, "--id", id_, *flags)["messages"]
    assert sum(hop["ns"] for hop in message["hops"]) == message["total_ns"]
    for hop in message["hops"]:
        assert sum(cause["ns"] for cause in hop["causes"]) == hop["ns"]
    return message


def path_of(message):
    return [message["hops"][0]["from"], *(hop["to"] for hop in message["hops"])]


def verdict_of(message):
    return message["verdict"]["from"], message["verdict"]["to"]


def counts(summary):
    return [summary[key] for key in ("messages", "complete", "dropped", "incomplete")]
