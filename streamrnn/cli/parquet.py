"""Parquet in and out, a batch at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, BinaryIO
from uuid import UUID

import numpy as np

from streamrnn.checkpoint.files import sync, sync_folder
from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, Feed, ReadOptions, describe_file
from streamrnn.cli.messages import CommandError, quoted, say
from streamrnn.cli.output import Sink, naming
from streamrnn.cli.paths import beside
from streamrnn.cli.reader.numbers import USUAL_MISSING_CODES, NumberReader
from streamrnn.models.base.extras import require
from streamrnn.tables.results import Named, distinct

MAGIC, SUFFIXES = b"PAR1", (".parquet", ".pq")
BATCH_ROWS = 4096
ROW_GROUP_BYTES = 1 << 23
_DECIMAL_PLACES = {"s": 0, "ms": 3, "us": 6, "ns": 9}  # Of a duration, in seconds.


class ParquetFeed(Feed):
    unit = "row"

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._arrow, self.name, self.file = require("pyarrow"), name, describe_file(stream, name)
        with _refusing(f"{name} cannot be read as Parquet"):
            # With no buffer size, a whole row group would be read at once.
            self._file = require("pyarrow.parquet").ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        self.header = self._file.schema_arrow.names
        self.label_types: dict[str, Any] = {}
        self._codes: list[float] = []
        self._clock_columns: list[str | None] = []

    def cells(self, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> Iterator[Cells]:
        names = [None if at is None else self.header[at] for at in columns.locate(self.header, self.name)]
        labels = zip(columns.labels, names, strict=False)
        self.label_types = {label: self._file.schema_arrow.field(name).type for label, name in labels}
        self._codes = [*USUAL_MISSING_CODES, *NumberReader(None, options.missing).missing_codes]
        if len(columns.times) > 1:  # Beside a date, a duration is the time of day.
            self._clock_columns = names[: len(columns.times)]
        elif columns.times and self._arrow.types.is_duration(self.label_types[columns.times[0]]):
            self.time_format = "s"
        return self._batches(names, len(columns.labels) + columns.has_classes)

    def _batches(self, names: list[str | None], n_texts: int) -> Iterator[Cells]:
        chosen, count = list(dict.fromkeys(name for name in names if name is not None)), 0
        with _refusing(f"{self.name} cannot be read as Parquet"):
            for batch in self._file.iter_batches(BATCH_ROWS, columns=chosen, use_threads=False):
                cells = [self._column(batch, name, index < n_texts) for index, name in enumerate(names)]
                count += len(batch)
                self.share_read = count / max(self._file.metadata.num_rows, 1)
                yield Cells(range(count - len(batch) + 1, count + 1), cells)

    def _column(self, batch: Any, name: str | None, is_text: bool) -> Any:
        if name is None:
            return [""] * len(batch)
        column, types = batch.column(name), self._arrow.types
        if types.is_dictionary(column.type):
            column = column.dictionary_decode()
        kind = column.type
        with _refusing(f"the column {quoted(name)} holds {kind}"):
            if types.is_duration(kind):
                counts, places = column.cast("int64").to_pylist(), _DECIMAL_PLACES[kind.unit]
                return [_duration_text(count, places, name in self._clock_columns) for count in counts]
            if getattr(kind, "storage_type", kind) == self._arrow.binary(16):
                cells = getattr(column, "storage", column).to_pylist()
                return ["" if cell is None else str(UUID(bytes=cell)) for cell in cells]
            if not is_text and (types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)):
                return self._numbers(column)
            return column.cast("string").fill_null("").to_pylist()

    def _numbers(self, column: Any) -> Any:
        """A float32 cannot hold -999.9, so a code is compared as the column would store it."""
        values = np.array(column.cast("float64", safe=False).to_numpy(zero_copy_only=False))
        if self._arrow.types.is_floating(column.type):
            with np.errstate(over="ignore"):
                stored = np.array(self._codes).astype(f"float{column.type.bit_width}").astype(float)
            for code, is_code in zip(self._codes, values == stored[:, None], strict=True):
                values[is_code & np.isfinite(values)] = code
        return values


def _duration_text(count: int | None, places: int, is_time_of_day: bool) -> str:
    if count is None:
        return ""
    seconds = Decimal(count).scaleb(-places).normalize()
    return str(timedelta(seconds=float(seconds))) if is_time_of_day else f"{seconds:f}"


class ParquetSink(Sink):
    """A file is readable only once it is closed, so rows go to a draft, which then takes its place."""

    def __init__(self, path: str, feed: Feed) -> None:
        self._arrow, self._parquet = require("pyarrow"), require("pyarrow.parquet")
        self._path, self._draft, self._feed = path, beside(path, "tmp"), feed
        self._writer: Any = None
        self._batches: list[Any] = []
        self._rows = self._bytes = 0

    def start(self, blank: Named, *, adds: bool, position: Any, replays: bool) -> None:
        arrow, label_types = self._arrow, getattr(self._feed, "label_types", {})
        # Times and keys that came from Parquet keep their types.
        kept = (
            arrow.types.is_timestamp,
            arrow.types.is_date,
            arrow.types.is_integer,
            arrow.types.is_floating,
        )
        types = {name: kind for name, kind in label_types.items() if any(test(kind) for test in kept)}
        if self._feed.time_format:
            types |= {name: kind for name, kind in label_types.items() if arrow.types.is_duration(kind)}
        self._schema = arrow.schema(
            (
                name,
                types.get(name, "string") if column.dtype == object else arrow.from_numpy_dtype(column.dtype),
            )
            for name, column in distinct(blank).items()
        )
        with naming(self._path):
            self._writer = self._parquet.ParquetWriter(self._draft, self._schema)
        if adds and os.path.exists(self._path):
            self._copy_earlier((position or {}).get("rows") if replays else None)

    def _copy_earlier(self, n_rows: int | None) -> None:
        refusal = f"a resumed run adds to --output, but {self._path} has other columns; name another file"
        with _refusing(refusal), self._parquet.ParquetFile(self._path) as earlier:
            if earlier.schema_arrow.names != self._schema.names:
                raise CommandError(refusal)
            self.went_back = n_rows is not None and n_rows <= earlier.metadata.num_rows
            for batch in earlier.iter_batches(BATCH_ROWS):
                self._add(batch[: None if n_rows is None else max(n_rows - self._rows, 0)].cast(self._schema))
        say(f"Adding to {self._path}.")

    def write(self, columns: Named) -> None:
        arrays = [
            self._arrow.array([_as_text(cell) for cell in column], "string")
            if column.dtype == object
            else self._arrow.array(column, from_pandas=True)  # NaN becomes null.
            for _, column in columns
        ]
        for index, kind in enumerate(self._schema.types):
            if self._arrow.types.is_duration(kind):
                places, texts = _DECIMAL_PLACES[kind.unit], arrays[index].to_pylist()
                arrays[index] = self._arrow.array([t and int(Decimal(t).scaleb(places)) for t in texts], kind)
        self._add(self._arrow.record_batch(arrays, names=self._schema.names).cast(self._schema))

    def _add(self, batch: Any) -> None:
        if len(batch):
            self._batches.append(batch)
            self._rows, self._bytes = self._rows + len(batch), self._bytes + batch.nbytes
        if self._bytes >= ROW_GROUP_BYTES or len(self._batches) >= BATCH_ROWS:
            self._write_group()

    def _write_group(self) -> None:
        with naming(self._path):
            self._writer.write_table(self._arrow.Table.from_batches(self._batches, self._schema))
        self._batches, self._bytes = [], 0

    def position(self) -> Any:
        return {"rows": self._rows}

    def is_safe(self, seconds: float) -> bool:
        return self._writer is None

    def finish(self) -> None:
        self._write_group()
        with naming(self._path):
            self._writer.close()
            with open(self._draft, "r+b") as draft:
                sync(draft.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(self._path, self._draft)
            os.replace(self._draft, os.path.realpath(self._path))
            sync_folder(self._path)
        self._writer = None

    def close(self) -> None:
        if self._writer is not None:
            with suppress(OSError):
                self._writer.close()
            with suppress(OSError):
                os.unlink(self._draft)


def _as_text(cell: str) -> str | None:
    return cell.encode(errors="backslashreplace").decode() or None


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except (require("pyarrow").ArrowException, OSError) as error:
        raise CommandError(f"{what}: {error}") from error
