"""Fleet: one model for each sensor."""

import copy
import threading
from collections.abc import Callable, Iterator, KeysView
from itertools import chain, islice
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from streamrnn import checkpoint
from streamrnn.models.base.model import Model, Tables, snapshot_of
from streamrnn.models.base.names import Names
from streamrnn.models.base.options import FixedOptions
from streamrnn.models.base.reports import report
from streamrnn.models.base.times import time_row
from streamrnn.models.fleet.adoption import state_for
from streamrnn.models.fleet.grouping import Grouper
from streamrnn.models.fleet.keys import Key, as_key, index_keys, is_key
from streamrnn.models.fleet.numbering import numbering_entry
from streamrnn.models.fleet.slabs import Slabs
from streamrnn.models.fleet.workers import Job, Pace
from streamrnn.runtime.header import HEADER_BYTES
from streamrnn.runtime.settings import whole_number
from streamrnn.runtime.streams import stream_entries
from streamrnn.runtime.thread_pool import available_cores
from streamrnn.stream.clock import TIME


class Fleet(checkpoint.Saveable, FixedOptions):
    """Gives each new key a copy of `template`, and mirrors the template's methods with the key first.

    Args:
        template: A learner, Forecaster or Monitor, copied as it is now. Train it for a warm start.
        threads: How many `run` may use. By default, one for each core.
        max_bytes: A key that would take the models past this is refused. It can be changed later.
    """

    _kind = "Fleet"

    def __init__(
        self,
        template: Model[Any],
        *,
        threads: int | None = None,
        max_bytes: int = checkpoint.DEFAULT_MAX_BYTES,
    ) -> None:
        if not isinstance(template, Model):
            raise TypeError(f"template must be a learner, a Forecaster or a Monitor, not {template!r}")
        if template._design.keeps_all_history():
            raise ValueError(
                "a fleet's models have a fixed size, so they cannot keep all history: use BPTT(h)"
            )
        self._threads = None if threads is None else whole_number("threads", threads, 1, 4096)
        self.max_bytes = max_bytes
        self._template = copy.deepcopy(template)
        self._slabs = Slabs(template._layout)
        self._slots: dict[Key, int] = {}
        self._pace, self._grouper = Pace(template._layout.nbytes), Grouper()
        self._live: dict[Key, Any] = {}
        self._lock = threading.RLock()  # for whatever changes the keys, or needs them to stay
        stream_entries()
        numbering_entry()

    def __repr__(self) -> str:
        return f"<Fleet of {len(self)}: {self._template!r}>"

    @property
    def max_bytes(self) -> int:
        return self._max_bytes

    @max_bytes.setter
    def max_bytes(self, value: int) -> None:
        self._max_bytes = whole_number("max_bytes", value, 1)

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._slots)

    def __contains__(self, key: object) -> bool:
        return is_key(type(key)) and key in self._slots

    def keys(self) -> KeysView[Key]:
        """In the order that they were first seen."""
        return self._slots.keys()

    def __getitem__(self, key: Key) -> Any:
        """The live model. After `del`, it goes on apart from the fleet."""
        if (model := self._live.get(key := as_key(key))) is None:
            model = self._live.setdefault(key, self._model_of(key))
        return model

    def _model_of(self, key: Key) -> Model[Any]:
        model = self._template._with_buffer(self._slabs.buffer(self._slots[key]))
        model._key = key
        return model

    def __setitem__(self, key: Key, model: Model[Any]) -> None:
        """Put a copy of a model of the template's design in this key's place."""
        key, template = as_key(key), self._template
        if not isinstance(model, Model):
            raise TypeError(f"a fleet holds models such as its template, not {model!r}")
        state = state_for(template, model)
        with self._lock:
            template._names.joined(model._names)
            if key not in self._slots:
                self._add([key])
            with self[key]._claimed():
                self[key]._buffer[HEADER_BYTES:] = state[HEADER_BYTES:]
            template._names.known = template._names.joined(model._names)

    def __delitem__(self, key: Key) -> None:
        with self._lock:
            model, slot = self[key := as_key(key)], self._slots[key]
            apart = copy.deepcopy(model)
            model._buffer, model._names, model._key = apart._buffer, apart._names, None
            del self._live[key], self._slots[key]
            self._slabs.remove(slot)

    @property
    def frozen(self) -> bool:
        """Whether every model is frozen, and the template that new keys get."""
        with self._lock:
            return self._template.frozen and all(self._model_of(key).frozen for key in self._slots)

    def freeze(self) -> None:
        """Stop the learning of every model, and of those that new keys get."""
        self._set_frozen(True)

    def unfreeze(self) -> None:
        self._set_frozen(False)

    def _set_frozen(self, frozen: bool) -> None:
        with self._lock:
            for key in self._slots:
                self._model_of(key)._set_frozen(frozen)
            self._template._set_frozen(frozen)

    def specialize(self) -> Self:
        """Specialise every model, and those that new keys get. They share the code."""
        return self._for_all(lambda model: model.specialize())

    def _keep_general(self) -> Self:
        return self._for_all(lambda model: model._keep_general())

    def _for_all(self, change: Callable[[Model[Any]], object]) -> Self:
        with self._lock:
            for model in chain([self._template], map(self._model_of, self._slots)):
                change(model)
        return self

    def upgraded(self) -> Self:
        """A fleet of each model's `upgraded()`, and the template's. This one is unchanged."""
        return self._remade(lambda model: model.upgraded())

    def revised(self, *, inputs: Any = None, targets: Any = None, **options: Any) -> Self:
        """A fleet of each model's `revised()`, and the template's. This one is unchanged."""
        # An iterator would serve only the first model.
        given = {"inputs": inputs, "targets": targets, **options}
        given = {name: list(value) if isinstance(value, Iterator) else value for name, value in given.items()}
        return self._remade(lambda model: model.revised(**given))

    def export(self, folder: checkpoint.PathLike, target: str = "native", name: str = "model") -> NoReturn:
        """Raises ValueError, as an export is one model."""
        raise ValueError(
            "a fleet has a model for each key, and an export is one model. Use fleet[key].export(), "
            "and in C give each key a state of its own"
        )

    def _remade(self, remake: Callable[[Model[Any]], Model[Any]]) -> Self:
        with self._lock:
            fleet = type(self)(remake(self._template), threads=self._threads, max_bytes=self.max_bytes)
            fleet._add(list(self._slots))  # So that a lack of room is known before the work.
            for key in self._slots:
                fleet[key] = remake(self._model_of(key))
        return fleet

    def step(self, key: Key, x: Any, d: Any = None, **options: Any) -> Any:
        return self._call("step", key, x, d, **options)

    def update(self, key: Key, values: Any, x: Any = None, **options: Any) -> Any:
        return self._call("update", key, values, x, **options)

    def learn(self, key: Key, d: Any, tick: int | None = None, **options: Any) -> None:
        _method(self[key], "learn")(d, tick, **options)

    def estimate(self, key: Key, x: Any, d: Any = None, **options: Any) -> Any:
        return self._call("estimate", key, x, d, **options)

    def predict(self, key: Key, x: Any, **options: Any) -> Any:
        """What `step` would return. Like the calls below, up to `explain`, it adds no key."""
        return _method(self._model_or_template(key), "predict")(x, **options)

    def simulate(self, key: Key, X: Any, **options: Any) -> Any:
        return _method(self._model_or_template(key), "simulate")(X, **options)

    def jacobian(self, key: Key, X: Any, **options: Any) -> Any:
        return _method(self._model_or_template(key), "jacobian")(X, **options)

    def forecast(self, key: Key, future: Any = None) -> Any:
        return _method(self._model_or_template(key), "forecast")(future)

    def quantiles(self, key: Key, levels: Any, future: Any = None) -> Any:
        return _method(self._model_or_template(key), "quantiles")(levels, future)

    def sample(self, key: Key, n: int, seed: int = 0, future: Any = None) -> Any:
        return _method(self._model_or_template(key), "sample")(n, seed, future)

    def total(self, key: Key, future: Any = None) -> Any:
        return _method(self._model_or_template(key), "total")(future)

    def peak(self, key: Key, future: Any = None) -> Any:
        return _method(self._model_or_template(key), "peak")(future)

    def explain(self, key: Key) -> Any:
        return _method(self._model_or_template(key), "explain")()

    @property
    def incidents(self) -> list[Any]:
        """Those that its monitors keep, key by key. Each key counts its own ids."""
        _method(self._template, "judge")
        with self._lock:
            return [each for key in self._slots for each in _method(self._model_of(key), "incidents")]

    def judge(self, key: Key, id: int, verdict: str) -> None:
        _method(self[key], "judge")(id, verdict)

    def mute(self, key: Key, length: Any = None, channels: Any = None) -> None:
        _method(self[key], "mute")(length, channels)

    def unmute(self, key: Key, channels: Any = None) -> None:
        _method(self[key], "unmute")(channels)

    @property
    def sensitivity(self) -> float:
        """That of new keys. Setting it sets every monitor's."""
        return float(_method(self._template, "sensitivity"))

    @sensitivity.setter
    def sensitivity(self, value: float) -> None:
        _method(self._template, "sensitivity")
        self._for_all(lambda model: setattr(model, "sensitivity", value))

    def reset(self, key: Key) -> None:
        self[key].reset()

    def run(self, keys: Any, *arguments: Any, **options: Any) -> Any:
        """The template's `run`, on rows that may interleave keys. Each gets what a model of its own would."""
        with self._lock:
            tables, slots, positions = self._admit(keys, *arguments, **options)
            results = np.empty((len(tables), self._template._n_results))
            job = Job(self._slabs, self._grouper, slots, positions, tables, results)
            # One row for each key is a tick of a live feed, however many keys there are.
            with self._template._code_for_run(max(len(tables) - len(self), 0)):
                status = job.run(self._threads or available_cores(), self._pace)
        report(status)
        return self._template._present(results, keys)

    def estimates(self, keys: Any, X: Any, D: Any = None, *, resets: Any = None) -> Any:
        """An AutoLearner's `estimates`, on rows that may interleave keys. It takes one key at a time."""
        none = _method(copy.deepcopy(self._template), "estimates")([])  # which refuses a classifier
        with self._lock:
            tables, slots, positions = self._admit(keys, X, D, resets=resets)
            bands, slot_of_row = np.empty((3, len(tables), self._template._n_results)), slots[positions]
            order = np.argsort(slot_of_row, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(slot_of_row[order], prepend=-1)))[1:]:
                model: Any = self._template._with_buffer(self._slabs.buffer(slot_of_row[rows[0]]))
                x, d, flags = (
                    it if it is None else it[rows] for it in (tables.inputs, tables.targets, tables.resets)
                )
                bands[:, rows] = model.estimates(x, d, resets=flags)
        return none._make(bands)

    def _admit(
        self, keys: Any, *arguments: Any, **options: Any
    ) -> tuple[Tables, NDArray[np.int64], NDArray[np.int64]]:
        """Check a run's arguments, and add its new keys. Row t is for the model in `slots[positions][t]`."""
        template, (key_list, positions) = self._template, index_keys(keys)
        # A stand-in takes any new names, so that the fleet gets them only once nothing can be refused.
        reader = template._with_buffer(template._buffer)
        reader._names = Names(template._names.known)
        tables = reader._tables(*arguments, **options)
        if len(keys) != len(tables):
            raise ValueError(f"keys must have one key for each of the {len(tables)} rows, not {len(keys)}")
        n_known, slots = len(self), self._slots_of(key_list)
        if len(self) > n_known and template._has_time and tables.context is not None:
            first_rows = dict(zip(*np.unique(slots[positions], return_index=True), strict=True))
            for key in islice(reversed(self._slots), len(self) - n_known):
                self._model_of(key)._begin_stream(tables.context[first_rows[self._slots[key]], TIME])
        template._names.known = template._names.joined(reader._names)
        return tables, slots, positions

    def _model_or_template(self, key: Key) -> Any:
        return self[key] if as_key(key) in self._slots else self._template

    def _call(self, name: str, key: Key, *arguments: Any, **options: Any) -> Any:
        if (key := as_key(key)) in self._slots:
            return _method(self[key], name)(*arguments, **options)
        with self._lock:
            if is_new := key not in self._slots:
                self._add([key])
            try:
                template = self._template
                if (
                    is_new
                    and template._has_time
                    and (row := time_row(options.get("time"), template._design.interval))
                ):
                    self[key]._begin_stream(row[TIME])
                return _method(self[key], name)(*arguments, **options)
            except (TypeError, ValueError):
                if is_new:
                    del self[key]
                raise

    def _slots_of(self, keys: list[Any]) -> NDArray[np.int64]:
        try:
            return np.fromiter(map(self._slots.__getitem__, keys), np.int64, len(keys))
        except KeyError:
            self._add([as_key(key) for key in dict.fromkeys(keys) if key not in self._slots])
            return self._slots_of(keys)

    def _add(self, keys: list[Key]) -> None:
        """All of them, or none."""
        nbytes = self._template._layout.nbytes
        if (len(self) + len(keys)) * nbytes > self.max_bytes:
            room = self.max_bytes // nbytes
            raise MemoryError(
                f"no room for the new key {keys[max(room - len(self), 0)]!r}: "
                f"max_bytes={self.max_bytes:,} holds {room:,} models of {nbytes:,} bytes. "
                "Raise max_bytes, or delete keys. Nothing was changed"
            )
        for key in keys:
            self._slots[key] = self._slabs.add(self._template._buffer)

    def _store(self, writer: checkpoint.Writer) -> None:
        template = self._template
        with self._lock:
            own = {"template": template._kind, "keys": tuple(self._slots), "threads": self._threads}
            settings = template._settings() | own | {"fleet_max_bytes": self.max_bytes}
            buffers = chain([template._buffer], map(self._slabs.buffer, self._slots.values()))
            writer.write(settings, template._layout, map(snapshot_of, buffers), len(self))

    @classmethod
    def _restore(cls, reader: checkpoint.Reader) -> Self:
        settings, max_bytes = reader.settings, reader.max_bytes
        template: Any = checkpoint.kind_named(settings["template"])._restore(reader)
        keys = [as_key(key) for key in settings["keys"]]
        if (nbytes := len(keys) * template._layout.nbytes) > max_bytes:
            raise ValueError(f"its models need about {nbytes:,} bytes, and max_bytes is {max_bytes:,}")
        if len(set(keys)) != len(keys):
            raise ValueError("it has a key twice")
        fleet = cls(template, threads=settings["threads"], max_bytes=max_bytes)
        if settings["specialized"]:
            reader.once_verified.append(fleet.specialize)
        fleet._add(keys)
        fleet.max_bytes = min(settings["fleet_max_bytes"], max_bytes)
        reader.fill(template._layout, map(fleet._slabs.buffer, fleet._slots.values()), len(keys))
        return fleet


def _method(model: Model[Any], name: str) -> Any:
    if not hasattr(model, name):
        raise TypeError(f"this fleet's template is of class {type(model).__name__}, which has no {name}()")
    return getattr(model, name)
