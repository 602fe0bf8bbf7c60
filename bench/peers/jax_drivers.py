"""Ways to drive a JAX tick: a whole stream in one `scan`, a call per tick, or a call per tick of a fleet.

Each returns callables that keep their own state, and take and return NumPy arrays as the library does.
"""

import warnings
from collections.abc import Callable, Iterable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jax.flatten_util import ravel_pytree

from peers.jax_ticks import Tick
from streamrnn.rnn.algorithms.lagging import SPAN

# Every output is read at once, so handing the work to another thread would only add latency.
jax.config.update("jax_cpu_enable_async_dispatch", False)

# Experimental switches of XLA's CPU compiler. Its library calls cost more than they save on small matrices.
_OWN_CODE = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_prefer_vector_width": 512,
}


def _as_one_kernel(function: Callable) -> Callable:
    """XLA's runtime launches each operation of a loop on its own. This mark compiles the loop whole."""
    inner = jax.jit(function)
    return lambda *arguments: set_xla_metadata(
        inner(*arguments), xla_cpu_small_call="true", inlineable="false"
    )


def _driver(function: Callable, first_state, sample: tuple, options: dict | None = None) -> Callable:
    """Compiled ahead of time and with its state donated, which makes the cheapest call."""
    state = jax.tree.map(jnp.array, first_state)
    compiled = jax.jit(function, donate_argnums=0).lower(state, sample).compile(options)

    def drive(*sample: np.ndarray) -> np.ndarray:
        nonlocal state
        state, outputs = compiled(state, sample)
        return np.asarray(outputs)

    return drive


def _tuned_drivers(functions: Iterable[Callable], first_state, sample: tuple) -> list[Callable]:
    drivers = []
    for function in functions:
        try:
            drivers.append(_driver(function, first_state, sample, _OWN_CODE))
        except jax.errors.JaxRuntimeError as error:
            warnings.warn(f"this JAX cannot compile a tuned variant: {error}", stacklevel=2)
    return drivers


def stock_scans(ticks: list[Tick], X: np.ndarray, D: np.ndarray) -> list[Callable]:
    """Variants of `run`, for streams of this shape, with the compiler as it comes."""
    return [
        _driver(partial(jax.lax.scan, function, unroll=unroll), first_state, (X, D))
        for function, first_state in ticks
        for unroll in (1, 4)
    ]


def tuned_scans(ticks: list[Tick], X: np.ndarray, D: np.ndarray) -> list[Callable]:
    """The same with XLA's experimental switches, which are several times faster on small networks."""
    drivers = []
    for function, first_state in ticks:
        scan = partial(jax.lax.scan, function)
        drivers += _tuned_drivers([scan, _as_one_kernel(scan)], first_state, (X, D))
    return drivers


def lagging_scans(ticks: list[Tick], X: np.ndarray, D: np.ndarray) -> list[Callable]:
    """Stock and tuned variants of `run`, for ticks that take a span at a time."""

    def in_spans(*tables: np.ndarray) -> list[np.ndarray]:
        return [table.reshape(-1, SPAN, table.shape[1]) for table in tables]

    def run(scan: Callable, X: np.ndarray, D: np.ndarray) -> np.ndarray:
        return scan(*in_spans(X, D)).reshape(D.shape)

    return [
        partial(run, scan) for scans in (stock_scans, tuned_scans) for scan in scans(ticks, *in_spans(X, D))
    ]


def steps(tick: Tick, x: np.ndarray, d: np.ndarray) -> list[Callable]:
    """Variants of `step`. Each array passed costs time, so some keep the whole state in one."""
    flat_state, unravel = ravel_pytree(tick.first_state)

    def flat_tick(flat, sample):
        state, y = tick.function(unravel(flat), sample)
        return ravel_pytree(state)[0], y

    stock = _driver(tick.function, tick.first_state, (x, d))
    return [stock, *_tuned_drivers([_as_one_kernel(flat_tick)], flat_state, (x, d))]


def fleet_steps(tick: Tick, X: np.ndarray, D: np.ndarray) -> list[Callable]:
    """Variants of one tick for as many streams as X has rows.

    `vmap` leaves the cores to XLA's own threads. The others give each CPU device its share of the streams.
    """
    states = jax.tree.map(lambda array: np.repeat(array[None], len(X), axis=0), tick.first_state)
    batched = jax.vmap(tick.function)

    def one_by_one(states, samples):
        """In place, and with a stream's state in the cache for the whole of its tick."""

        def one_stream(states, indexed):
            index, sample = indexed
            state, y = tick.function(jax.tree.map(lambda array: array[index], states), sample)
            return jax.tree.map(lambda array, new: array.at[index].set(new), states, state), y

        return jax.lax.scan(one_stream, states, (jnp.arange(len(samples[0])), samples))

    n_devices = max(count for count in range(1, jax.device_count() + 1) if len(X) % count == 0)
    mesh, by_stream = jax.sharding.Mesh(jax.devices()[:n_devices], "streams"), jax.P("streams")
    spread = jax.device_put(states, jax.NamedSharding(mesh, by_stream))
    shared_out = [
        jax.shard_map(function, mesh=mesh, in_specs=by_stream, out_specs=by_stream, check_vma=False)
        for function in (batched, _as_one_kernel(one_by_one))
    ]
    stock = [_driver(batched, states, (X, D)), _driver(shared_out[0], spread, (X, D))]
    return stock + _tuned_drivers(shared_out, spread, (X, D))
