"""Parquet in and out, a batch at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np

from streamrnn.cli.bad_lines import BadLines
from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import Cells, Feed, ReadOptions
from streamrnn.cli.messages import CommandError, quoted, say
from streamrnn.cli.output import Sink, naming
from streamrnn.cli.paths import beside
from streamrnn.models.base.extras import require
from streamrnn.tables.results import Named, distinct

MAGIC, SUFFIXES = b"PAR1", (".parquet", ".pq")
BATCH_ROWS = 4096
ROW_GROUP_BYTES = 1 << 23


class ParquetFeed(Feed):
    unit = "row"

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._arrow, self.name = require("pyarrow"), name
        with _refusing(f"{name} cannot be read as Parquet"):
            # With no buffer size, a whole row group would be read at once.
            self._file = require("pyarrow.parquet").ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        self.header = self._file.schema_arrow.names
        self.label_types: dict[str, Any] = {}

    def cells(self, columns: Columns, options: ReadOptions, bad_lines: BadLines) -> Iterator[Cells]:
        names = [None if at is None else self.header[at] for at in columns.locate(self.header, self.name)]
        labels = zip(columns.labels, names, strict=False)
        self.label_types = {label: self._file.schema_arrow.field(name).type for label, name in labels}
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
        is_numeric = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal
        with _refusing(f"the column {quoted(name)} holds {column.type}"):
            if not is_text and any(test(column.type) for test in is_numeric):
                return np.array(column.cast("float64", safe=False).to_numpy(zero_copy_only=False))
            return column.cast("string").fill_null("").to_pylist()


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
                os.fsync(draft.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(self._path, self._draft)
            os.replace(self._draft, os.path.realpath(self._path))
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
