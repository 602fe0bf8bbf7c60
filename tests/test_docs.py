"""Every Python example in the README and the docs runs, and every link between the pages leads somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

from streamrnn.runtime.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_ELSEWHERE = "spark.md"  # by tests/integrations/test_spark.py


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page.name != RUN_ELSEWHERE], ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    if page.name == "pytorch.md":
        pytest.importorskip("torch")
    module = types.ModuleType(f"example_{page.stem}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(Settings, "_kinds", dict(Settings._kinds))
    exec(compile("\n".join(examples(page)), page.name, "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
