"""The firmware of docs/export.md under QEMU, and the pointer demo in Chromium."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from services import chromium, need

ROOT = Path(__file__).parents[2]


def test_the_documented_firmware_learns_keeps_its_state_and_comes_back(tmp_path, monkeypatch):
    for program in "arm-none-eabi-gcc", "qemu-system-arm":
        need(shutil.which(program), program)
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/export.md").read_text(), re.S | re.M))
    monkeypatch.chdir(tmp_path)
    exec(blocks["python"], names := {})
    Path("firmware/main.c").write_text(blocks["c"])

    def errors():
        done = subprocess.run(
            ["sh", "-ec", blocks["sh"]], input="", capture_output=True, text=True, timeout=300
        )
        assert (done.returncode, done.stderr) == (0, "")
        return [float(line.removeprefix("mean error ")) for line in done.stdout.splitlines()]

    first, second = errors(), errors()
    assert first[-1] < min(first[0] / 2, 2) and second[0] < first[0] / 2  # the tank spans 50 degrees
    exec(blocks["py"], names)
    assert (names["back"].ticks, names["learner"].ticks) == (40_001, 1)


# The page's frames are called by hand, so that its minute of learning takes no time.
HOLD_FRAMES = "window.requestAnimationFrame = callback => { window.nextFrame = callback; };"
DRAW_AN_EIGHT = """
for (let t = arguments[0]; t < arguments[1]; t++) {
    const clientX = Math.round(180 + 120 * Math.cos(t / 15));
    const clientY = Math.round(450 + 90 * Math.sin(t / 7.5));
    dispatchEvent(new PointerEvent("pointermove", {clientX, clientY, isPrimary: true}));
    nextFrame(t * 1000 / 60);
}
return ["ticks", "network", "straight"].map(id => parseInt(document.getElementById(id).textContent));
"""


@pytest.fixture
def browser(tmp_path):
    with chromium(tmp_path) as opened:
        yield opened


def test_the_pointer_demo_learns(browser, tmp_path, monkeypatch):
    from selenium.webdriver.support.wait import WebDriverWait

    made = tmp_path / "pointer.html"
    monkeypatch.setattr(sys, "argv", ["pointer", str(made)])
    runpy.run_path(str(ROOT / "demos/pointer.py"), run_name="__main__")
    browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": HOLD_FRAMES})
    for page in made, ROOT / "demos/pointer.html":
        browser.get(page.as_uri())
        WebDriverWait(browser, 60).until(lambda _: browser.execute_script("return !!window.nextFrame"))
        _, at_first, _ = browser.execute_script(DRAW_AN_EIGHT, 0, 60)
        ticks, network, straight = browser.execute_script(DRAW_AN_EIGHT, 60, 900)
        assert ticks == 900 and network < min(at_first, straight) / 5
