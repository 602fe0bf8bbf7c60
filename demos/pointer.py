"""Exports the network of pointer.html into that page, where it learns to predict the pointer."""

import argparse
import base64
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from streamrnn import Elman, Kalman, OnlineLearner

HORIZONS = [5, 10, 15]  # in ticks, of which the page makes 60 a second
PAGE = Path(__file__).with_suffix(".html")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", type=Path, default=PAGE, help="where to write it (in place)")
    page = parser.parse_args().page

    # From the pointer's place and its latest move, how far it will have moved at each horizon.
    learner = OnlineLearner(
        4, 2 * len(HORIZONS), cell=Elman(8), optimizer=Kalman(), lags=4, max_delay=max(HORIZONS) - 1
    )
    with TemporaryDirectory() as folder:
        learner.export(folder, target="wasm")
        module, header = Path(folder, "model.wasm").read_bytes(), Path(folder, "model.h").read_text()
    exported = {
        "horizons": HORIZONS,
        "stateBytes": int(re.search(r"MODEL_STATE_BYTES +(\d+)", header)[1]),
        "wasm": base64.b64encode(module).decode(),
    }
    text = re.sub('(?<=id="exported">)[^<]*', lambda _: json.dumps(exported), PAGE.read_text("utf-8"))
    page.write_text(text, "utf-8")
    print(f"Open {page} in a browser. It has {page.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
