"""Why was this message late?

    import whylate

    whylate.stamp("decode.done", slot, bytes=size)  # under `whylate record`

    run = whylate.open("run")
    print(run.why())
    hops = run.hops().to_pandas()

`whylate.nr` is the 5G NR model, and `whylate.cluster` analyses captures on Dask.
"""

from ._activity import activity
from ._capture import Capture, Figure, Figures, Table, open
from ._errors import Error, InputWarning
from ._probes import (
    begin,
    cause,
    discard,
    drop,
    end,
    link,
    note,
    stamp,
    stamp_at,
    start,
    thread_begin,
    unique_id,
)
from ._probes import version as __version__
from ._results import Explanation, Summary

__all__ = [
    "Capture",
    "Error",
    "Explanation",
    "Figure",
    "Figures",
    "InputWarning",
    "Summary",
    "Table",
    "__version__",
    "activity",
    "begin",
    "cause",
    "discard",
    "drop",
    "end",
    "link",
    "note",
    "open",
    "stamp",
    "stamp_at",
    "start",
    "thread_begin",
    "trigger",
    "unique_id",
]


def trigger(reason: str, /) -> None:
    """Under `whylate watch`, saves the history around this moment."""
    note("whylate.trigger", 0, reason=str(reason))
