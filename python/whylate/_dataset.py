"""The parts of a Parquet dataset, and giving all of them the same columns."""

from __future__ import annotations

import os
from collections.abc import Iterable

import pyarrow
import pyarrow.parquet

from . import _native
from ._capture import Capture

_TYPE_ENDINGS = {"uint64": "u64", "int64": "i64", "double": "f64", "string": "text"}


def write_part(capture: Capture, plan: bytes, number: int, path: str, table: str) -> pyarrow.Schema:
    """The file appears whole or not at all, so a task that was killed can simply run again."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    _native.export_slice(capture._request(table=table), plan, number, os.fsencode(path))
    return pyarrow.parquet.read_schema(path)


def unite(schemas: Iterable[pyarrow.Schema]) -> tuple[pyarrow.Schema, list[list[str]]]:
    """Every column of any part, and what each part's columns are called there.

    As within one file, a name that is taken by another type gets the type behind it.
    """
    fields: dict[str, pyarrow.Field] = {}  # by the name in lower case, as SQL would confuse others
    renamings = []
    for schema in schemas:
        names: list[str] = []
        for field in schema:
            name = field.name
            while True:
                shared = fields.setdefault(name.lower(), field.with_name(name))
                if shared.type == field.type and shared.name not in names:
                    break
                name += "_" + _TYPE_ENDINGS[str(field.type)]
            names.append(shared.name)
        renamings.append(names)
    return pyarrow.schema(fields.values()), renamings


def conform_part(path: str, names: list[str], schema: pyarrow.Schema) -> None:
    """Rewrites a part that lacks some of the dataset's columns, a batch at a time."""
    partial = os.path.join(os.path.dirname(path), ".partial")
    with pyarrow.parquet.ParquetFile(path) as part:
        if part.schema_arrow.equals(schema):
            return
        with pyarrow.parquet.ParquetWriter(partial, schema, compression="zstd") as writer:
            for batch in part.iter_batches():
                own = dict(zip(names, batch.columns, strict=True))
                columns = [own.get(f.name, pyarrow.nulls(len(batch), f.type)) for f in schema]
                writer.write_batch(pyarrow.record_batch(columns, schema=schema))
    os.replace(partial, path)
