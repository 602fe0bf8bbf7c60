"""The weights that ship with the package. A checkpoint names its set by digest, so no set is ever removed."""

import hashlib
import io
import itertools
import re
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrnn.models.forecaster.pretrained import shape
from streamrnn.models.forecaster.pretrained.features import N_INPUTS
from streamrnn.models.forecaster.pretrained.lags import N_KEYS
from streamrnn.runtime.layout import shared_vector

LATEST = "d4a185913d72f511"

# A file holds the layers in turn, in float32. Each has a row for each input, and last a row of biases.
LAYERS = {
    "recurrent": (shape.N_UNITS, 3 * shape.N_UNITS),
    "driving": (N_INPUTS, 3 * shape.N_UNITS),
    "context": (shape.N_UNITS + N_INPUTS, shape.N_CONTEXT),
    "embedding": (N_KEYS, shape.N_EMBEDDED),
    "queries": (shape.N_CONTEXT, shape.N_HEADS * (N_KEYS + shape.N_EMBEDDED)),
    "bias": (shape.N_CONTEXT, shape.N_FIRST_LAYER),
    "first": (shape.N_STEP_INPUTS, shape.N_FIRST_LAYER),
    "second": (shape.N_FIRST_LAYER, shape.N_SECOND_LAYER),
    "outputs": (shape.N_SECOND_LAYER, shape.N_OUTPUTS),
}
RECURRENT, DRIVING, CONTEXT, EMBEDDING, QUERIES, BIAS, FIRST, SECOND, OUTPUTS = range(len(LAYERS))
ROWS, COLUMNS = zip(*((n_inputs + 1, n_outputs) for n_inputs, n_outputs in LAYERS.values()), strict=True)
STARTS = (0, *itertools.accumulate(rows * columns for rows, columns in zip(ROWS, COLUMNS, strict=True)))


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@cache
def weights_named(digest: str) -> NDArray[Any]:
    file = files(__package__) / f"{digest}.npy"
    if not re.fullmatch("[0-9a-f]{16}", digest) or not file.is_file():
        raise ValueError(f"this release has no pretrained weights called {digest!r}: upgrade streamrnn")
    if digest_of(data := file.read_bytes()) != digest:
        raise ValueError(f"the pretrained weights in {file} are damaged: install streamrnn again")
    return shared_vector(np.load(io.BytesIO(data)))
