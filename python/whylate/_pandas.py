"""From a table's Arrow buffers to a DataFrame that owns its memory.

pyarrow's own conversion turns integers with nulls into floats.
"""

from typing import Any

import numpy
import pandas
import pyarrow


def _column(array: pyarrow.Array) -> Any:
    """`array` is a whole column of a whylate.Table, so it has no offset."""
    is_text = pyarrow.types.is_dictionary(array.type)
    present, data = array.buffers()
    kind = numpy.int32 if is_text else array.type.to_pandas_dtype()
    cells = numpy.frombuffer(data or b"", kind, len(array))
    missing = None
    if array.null_count:
        bits = ~numpy.frombuffer(present, numpy.uint8)
        missing = numpy.unpackbits(bits, count=len(array), bitorder="little").view(numpy.bool_)
    if is_text:
        codes = cells.astype(numpy.min_scalar_type(-len(array.dictionary) - 1))
        if missing is not None:
            codes[missing] = -1
        categories = pandas.Index(array.dictionary.to_pandas())
        return pandas.Categorical.from_codes(codes, categories, validate=False)
    if missing is None:
        return cells.copy()
    if cells.dtype.kind == "f":
        return numpy.where(missing, numpy.nan, cells)
    return pandas.arrays.IntegerArray(cells.copy(), missing)


def to_frame(table: pyarrow.Table) -> pandas.DataFrame:
    columns = {name: _column(table[name].chunk(0)) for name in table.column_names}
    return pandas.DataFrame(columns, copy=False)
