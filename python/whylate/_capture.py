"""An opened input, and its tables and figures.

The reading library is imported on first use, so that a program that only stamps loads libc alone.
"""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, TypeVar

from ._errors import Error, InputWarning
from ._results import Explanation, Summary

if TYPE_CHECKING:
    import pandas
    import pyarrow

Path: TypeAlias = str | os.PathLike[str]
Time: TypeAlias = int | str  # nanoseconds, or text with a unit, such as "1.5s"
Patterns: TypeAlias = str | Iterable[str]  # "a.*,b", or ["a.*", "b"]
Request: TypeAlias = tuple[tuple[bytes, ...], tuple[tuple[bytes, bytes], ...]]
T = TypeVar("T")


def after_warning(answer: tuple[T, list[str]]) -> T:
    """The result, after raising its warnings at the line that called into the package."""
    result, messages = answer
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=level)
    return result


def _join(patterns: Patterns | None) -> str | None:
    if patterns is None or isinstance(patterns, str):
        return patterns
    return ",".join(patterns) or "!*"  # an empty list chooses nothing, and empty text everything


def _duration(time: Time | None) -> str | None:
    return f"{time}ns" if isinstance(time, SupportsIndex) or str(time).isdigit() else time


class Table:
    """Rows in memory, which pandas, Polars, DuckDB and pyarrow take as an Arrow C stream."""

    def __init__(self, handle: object, row_count: int, columns: list[str]) -> None:
        self._handle = handle
        self._row_count = row_count
        self.columns = columns

    def __len__(self) -> int:
        return self._row_count

    def __repr__(self) -> str:
        return f"<whylate.Table of {len(self):,} rows: {', '.join(self.columns)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        from . import _native

        return _native.stream_of(self._handle)

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        return pyarrow.table(self)

    def to_pandas(self) -> pandas.DataFrame:
        """Text is categorical. Integers with nulls stay integers, as floats would round them."""
        from ._pandas import to_frame

        return to_frame(self.to_arrow())


class Figure:
    """One picture. A notebook shows it."""

    def __init__(self, handle: object, name: str) -> None:
        self._handle = handle
        self.name = name

    def __repr__(self) -> str:
        return f"<whylate.Figure {self.name}>"

    def svg(self) -> str:
        from . import _native

        return _native.figure_text(self._handle, self.name)

    def _repr_svg_(self) -> str:
        return self.svg()

    def save(self, path: Path) -> None:
        """Writes SVG, PNG or PDF, by the path's ending."""
        from . import _native

        _native.save_figure(self._handle, self.name, os.fsencode(path))


class Figures(Mapping[str, Figure]):
    """The figures of one reading by name, the most telling first."""

    def __init__(self, handle: object, names: list[str]) -> None:
        self._handle = handle
        self._names = names

    def __getitem__(self, name: str) -> Figure:
        if name not in self._names:
            raise KeyError(f"this input has no figure {name!r}; it has {', '.join(self._names)}")
        return Figure(self._handle, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<whylate.Figures {', '.join(self._names)}>"

    def save_report(self, path: Path) -> None:
        """Writes the page of `whylate report`."""
        from . import _native

        _native.save_figure(self._handle, None, os.fsencode(path))


class Capture:
    """An input. It holds no file open: each method reads it afresh. See `whylate.open`."""

    def __init__(self, paths: tuple[Path, ...], flags: Mapping[str, object]) -> None:
        self.paths = tuple(os.path.abspath(path) for path in paths)
        self._flags = dict(flags)

    def __repr__(self) -> str:
        return f"<whylate.Capture {', '.join(self.paths)}>"

    def _request(self, **flags: object) -> Request:
        """Flags as the commands take them: None and False leave one out."""
        settings = tuple(
            (key.replace("_", "-").encode(), b"" if value is True else os.fsencode(str(value)))
            for key, value in {**self._flags, **flags}.items()
            if value is not None and value is not False
        )
        return tuple(os.fsencode(path) for path in self.paths), settings

    def _analyse(self, **flags: object) -> list[Any]:
        from . import _native

        answers = after_warning(_native.analyse(self._request(**flags)))
        return [json.loads(answer) for answer in answers]

    def _table(self, **flags: object) -> Table:
        from . import _native

        return Table(*after_warning(_native.read_table(self._request(**flags))))

    def _choose(
        self, id: int | str | None, worst: int | None, late: Time | None, period: Time | None
    ) -> list[Any]:
        if id is not None and worst is not None:
            raise Error("id and worst both choose journeys; give one of them")
        worst = 1 if id is None and worst is None else worst
        answers = self._analyse(id=id, worst=worst, late=_duration(late), period=_duration(period))
        if id is not None and not answers[1]["messages"]:
            raise Error(f"{self.paths[0]} has no message with the id {id}; journeys() lists them")
        return answers

    def summary(self, *, late: Time | None = None, period: Time | None = None) -> Summary:
        """What `whylate summary --json` prints."""
        summary: Summary = self._analyse(
            diagnose=True, late=_duration(late), period=_duration(period)
        )[0]
        return summary

    def explain(
        self,
        id: int | str | None = None,
        *,
        worst: int | None = None,
        late: Time | None = None,
        period: Time | None = None,
    ) -> Explanation:
        """What `whylate explain --json` prints: the worst message, the `worst` N, or an id's."""
        explanation: Explanation = self._choose(id, worst, late, period)[1]
        return explanation

    def why(
        self,
        id: int | str | None = None,
        *,
        worst: int | None = None,
        late: Time | None = None,
        period: Time | None = None,
    ) -> str:
        """The verdicts of `explain` in words."""
        _, _, paragraphs, closing = self._choose(id, worst, late, period)
        if id is None and closing:
            paragraphs.append(closing)
        return "\n\n".join("\n".join(lines) for lines in paragraphs)

    def records(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        events: Patterns | None = None,
        streams: Patterns | None = None,
        where: str | None = None,
        id: int | str | None = None,
        worst: int | None = None,
        all_records: bool = False,
    ) -> Table:
        """A row for each record. The arguments are the flags of `whylate export`."""
        return self._table(
            since=since,
            until=until,
            events=_join(events),
            streams=_join(streams),
            where=where,
            id=id,
            worst=worst,
            all_records=bool(all_records),
        )

    def journeys(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        id: int | str | None = None,
        worst: int | None = None,
    ) -> Table:
        """A row for each journey."""
        return self._table(table="journeys", since=since, until=until, id=id, worst=worst)

    def hops(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        id: int | str | None = None,
        worst: int | None = None,
    ) -> Table:
        """A row for each hop of each journey, with a column for each cause."""
        return self._table(table="hops", since=since, until=until, id=id, worst=worst)

    def figures(
        self,
        *,
        id: int | str | None = None,
        worst: int | None = None,
        late: Time | None = None,
        since: str | None = None,
        until: str | None = None,
        hops: int | None = None,
        ue: int | str | None = None,
        direction: str | None = None,
        run: int | None = None,
        theme: str | None = None,
        width: int | None = None,
        no_title: bool = False,
    ) -> Figures:
        """Every figure, from one reading. The arguments are the flags of `whylate plot`.

        `since` and `until` count from the first record, and are text such as "1.5s".
        """
        from . import _native

        request = self._request(
            id=id,
            worst=worst,
            late=_duration(late),
            since=since,
            until=until,
            hops=hops,
            ue=ue,
            direction=direction,
            run=run,
            theme=theme,
            width=width,
            no_title=bool(no_title),
        )
        return Figures(*after_warning(_native.read_figures(request)))

    def plot(self, name: str | None = None, **settings: Any) -> Figure:
        """One of `figures(**settings)`; without a name, the most telling."""
        figures = self.figures(**settings)
        if not figures:
            raise Error(f"{self.paths[0]} has no complete journey to draw; why() says what to try")
        return figures[name or next(iter(figures))]


def open(
    path: Path,
    /,
    *more_paths: Path,
    from_stage: str | None = None,
    to_stage: str | None = None,
    causes: bool = True,
    **flags: object,
) -> Capture:
    """Opens a capture, a table or a foreign trace, which is recognised by its content.

    Several paths are read as one input, as from several hosts. Further keywords are the commands'
    reading flags, such as `id_column="seqno"` or `rules="rules.yaml"`.
    """
    from . import _native

    known = sorted({name.replace("-", "_") for name in _native.input_flags()})
    for name in flags.keys() - known:
        raise TypeError(f"open() has no keyword {name!r}; inputs take {', '.join(known)}")
    journeys = {"from": from_stage, "to": to_stage, "no_causes": not causes}
    capture = Capture((path, *more_paths), flags | journeys)
    _native.format_of(capture._request())  # a bad input should fail here, not at its first use
    return capture
