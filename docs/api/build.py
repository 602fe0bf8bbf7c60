"""Builds the API reference from the docstrings. It needs `pip install ".[docs]"`."""

import argparse
from pathlib import Path

import pdoc

PUBLIC = (
    "streamrnn",
    "streamrnn.extend",
    *(f"streamrnn.integrations.{it}" for it in ("river", "spark", "torch")),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/api"), help="(%(default)s)")
    folder = parser.parse_args().folder
    pdoc.render.configure(docformat="google", template_directory=Path(__file__).parent, show_source=False)
    pdoc.pdoc(*PUBLIC, output_directory=folder)
    print(folder / "index.html")


if __name__ == "__main__":
    main()
