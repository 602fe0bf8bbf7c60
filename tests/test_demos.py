"""Runs each demo from its command line, and checks what it says it learned."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
CLASSICAL = ["rtrl", "bptt", "hybrid"]


def recording(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} belongs to others and is not distributed with the project")
    return DATA / name


def write_csv(path, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("".join(",".join(map(str, row)).replace("nan", "") + "\n" for row in rows))
    return path


@pytest.fixture
def demo(monkeypatch, capsys, tmp_path):
    """Runs a demo, and returns the rows of numbers that it printed by their labels."""
    monkeypatch.syspath_prepend(ROOT / "demos")

    def run(name, *arguments, plot=False):
        picture = tmp_path / "plot.png"
        arguments = [*arguments, "--plot", picture] if plot else arguments
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "demos" / f"{name}.py"), run_name="__main__")
        if plot:
            assert picture.read_bytes().startswith(b"\x89PNG")
        rows = [re.split(r"\s{2,}", line) for line in capsys.readouterr().out.splitlines()]
        return {row[0]: list(map(float, row[1:])) for row in rows if re.fullmatch(r"[\d.]+", row[-1])}

    return run


def test_sensor_stream_learns_the_simulated_feed(demo):
    network, last_value = demo("sensor_stream", plot=True)["last 80%"]
    assert network < 0.15
    assert last_value > 0.5


@pytest.mark.parametrize("algorithm", CLASSICAL)
def test_sensor_stream_predicts_the_laser(demo, algorithm):
    network, last_value = demo("sensor_stream", recording("laser.csv"), "--algorithm", algorithm)["last 80%"]
    assert network <= 0.30
    assert last_value == pytest.approx(0.969, abs=0.002)


@pytest.mark.parametrize(("name", "bound"), [("silverbox.csv", 0.9), ("air_quality.csv", 0.52)])
def test_sensor_stream_predicts_one_column_from_the_others(demo, name, bound):
    assert demo("sensor_stream", recording(name))["last 80%"][0] < bound


def test_sensor_stream_never_sees_the_answer(demo, tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, 3000))
    path = write_csv(tmp_path / "noise.csv", a=noise[0], b=noise[1])
    for options in [[], ["--input", "b"], ["--target", "a", "--input", "a", "--input", "b"]]:
        assert demo("sensor_stream", path, *options)["last 80%"][0] > 0.99


def test_sensor_stream_reads_past_gaps_and_text_columns(demo, tmp_path):
    rng = np.random.default_rng(0)
    valve = rng.normal(size=8000)
    flow = 500 + 20 * np.roll(valve, 2)
    flow[rng.random(8000) < 0.2] = np.nan
    valve[::500] = np.nan
    path = write_csv(tmp_path / "pipe.csv", day=["Monday"] * 8000, flow=flow, valve=valve)
    assert demo("sensor_stream", path, "--target", "flow")["last 80%"][0] < 0.3


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [("", [], "header"), ("a\nx\n", [], "header"), ("a\n1\n2\n", ["--target", "b"], "no numeric column 'b'")],
)
def test_sensor_stream_says_what_is_wrong_with_a_file(demo, tmp_path, text, options, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(SystemExit, match=message):
        demo("sensor_stream", tmp_path / "bad.csv", *options)


def test_xor_is_solved_at_every_delay(demo):
    table = demo("xor", "--seeds", 4, plot=True)
    assert all(table[f"delay {delay}"][1] >= 2 for delay in (2, 3, 4))


def test_first_b_is_solved_only_after_training(demo):
    assert demo("first_b", "--seeds", 4, plot=True)["first b after an a"][1] >= 3
    assert demo("first_b", "--seeds", 4, "--ticks", 5)["first b after an a"][1] == 0


def test_oscillation_needs_teacher_forcing(demo):
    table = demo("oscillator", plot=True)
    for wave, least in [("0101", 18), ("0011", 15), ("sine of period 25", 3)]:
        _, forced, unforced, _ = table[wave]
        assert unforced < least <= forced


def test_most_networks_learn_to_balance_parentheses(demo):
    assert demo("parentheses", "--seeds", 7, plot=True)["balancing parentheses"][1] >= 4


def test_most_agents_learn_to_balance_a_pole(demo):
    table = demo("pole", "--seeds", 7, plot=True)
    assert table["solved"][0] >= 4
    assert all(table[f"seed {seed}"][1] < 50 for seed in range(7))


def test_the_turing_machine_gives_the_right_verdicts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "demos")
    machine = runpy.run_path(str(ROOT / "demos" / "parentheses.py"))["machine"]
    verdicts = {"balanced": ["", "()", "(())()"], "unbalanced": ["(", ")(", "())(", "(()"]}
    for verdict, tapes in verdicts.items():
        for tape in tapes:
            assert list(machine(tape))[-1][1] == {verdict}


def test_add_task_is_solved_by_32_units_that_look_far_enough_back(demo):
    table = demo("add_task", "--units", 32, "--ticks", 100_000, plot=True)
    for algorithm in ["RTRL", "BPTT(12)", "FPBPTT(16)"]:
        assert 0.445 < table[algorithm][0] <= 0.465
    assert table["BPTT(1)"][0] > 0.52
    assert table["BPTT(1)"][1] > table["BPTT(6)"][1] > table["BPTT(16)"][1] > 0.01
    assert table["RTRL"][1] == table["FPBPTT(16)"][1] == 0


def test_error_against_time_ranks_exact_gradients_above_approximate_ones(demo):
    table = demo("error_against_time", "--units", 16, "--ticks", 60_000, plot=True)
    exact = [table[name][0] for name in ["RTRL", "FPBPTT(16)", "BPTT(None)"]]
    approximate = [table[name][0] for name in ["BPTT(1)", "SnAp1", "UORO"]]
    assert max(exact) < min(0.5, *approximate)
    assert len(table) == 9
    assert all(loss < 0.68 for loss, _ in table.values())


def test_an_elman_network_learns_the_inner_reber_grammar(demo):
    network, bigram = demo("next_character", "--ticks", 20_000, plot=True)["bits per character"]
    assert 0.55 < network < 1.2 < bigram


def test_an_lstm_learns_the_embedded_repeat(demo):
    assert demo("next_character", "--cell", "lstm")["probability of the repeat"][0] > 0.9


def test_next_character_learns_a_text_file(demo, tmp_path):
    (tmp_path / "text.txt").write_text("the café that the théâtre then had\n" * 200, encoding="utf-8")
    network, bigram = demo("next_character", tmp_path / "text.txt")["bits per character"]
    assert network < 0.2 < 0.9 < bigram


def test_occupancy_is_listed_beside_its_peers(demo):
    assert demo("occupancy", recording("occupancy.csv"))["network"][0] < 0.05
    table = demo("occupancy", recording("occupancy.csv"), "--learning-rate", 0.003)
    assert table["network"][0] < 0.02 < table["majority"][0]
    assert table["network"][1] < 0.07


def test_occupancy_learns_a_simulated_office(demo, tmp_path):
    rng = np.random.default_rng(0)
    occupied = rng.integers(2, size=3000)
    light = 50 + 400 * occupied + 60 * rng.normal(size=3000)
    table = demo("occupancy", write_csv(tmp_path / "office.csv", light=light, occupied=occupied), plot=True)
    assert list(table) == ["network"]
    assert table["network"][0] < 0.02


def test_an_lru_recalls_what_truncation_cannot(demo):
    table = demo("long_memory", plot=True)
    assert table["LRU, RTRL"][0] > 0.85
    assert table["Elman, BPTT(16)"][0] < 0.6
