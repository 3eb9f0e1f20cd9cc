"""A thread's own work, named."""

from contextlib import ContextDecorator

from ._probes import note

_SPACE = "whylate.activity"


class activity(ContextDecorator):
    """Names work that belongs to no message, so that the messages it delays are explained by it.

        with whylate.activity("compaction"):
            compact()

    It also decorates a function. Activities may nest. They belong to the thread, so do not await
    inside one.
    """

    def __init__(self, name: str, /) -> None:
        if not isinstance(name, str):
            raise TypeError("the name of an activity must be a str")
        self._begin, self._end = f"{name}.begin", f"{name}.end"

    def __enter__(self) -> None:
        note(self._begin, 0, space=_SPACE)

    def __exit__(self, *exception: object) -> None:
        note(self._end, 0, space=_SPACE)
