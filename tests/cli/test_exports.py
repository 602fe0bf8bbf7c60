"""Invented values, in the layouts that real tools write."""

from pathlib import Path

import pytest

EXPORTS = Path(__file__).parent / "exports"
BUOY = "--target WSPD --time #YY --time MM --time DD --time hh --time mm"


@pytest.fixture
def read(command):
    return lambda name, flags, *more: command(f"forecast --units 4 {flags}", *more, "--", EXPORTS / name)


@pytest.mark.parametrize(
    ("name", "flags", "values"),
    [
        ("labview.lvm", "--target Force", [1.5, 1.75, 2, 2.25, 2.5, 2.75]),
        ("labview_comma.lvm", "--target Force", [1.5, 1.75, 2, 2.25, 2.5, 2.75]),
        ("buoy_newest_first.txt", f"{BUOY} --interval 1h", [5, 5.5, 6, 6.5, 7, 7.5]),
        ("meter_overlapping.csv", "--target energy --time time --interval 1min", [10, 11, 12, 13, 14, 15]),
        ("dotted_time_comma_values.csv", "--target kWh --decimal comma", [7.125, 7.25, 7.375, 7.5]),
        (
            "dotted_time_comma_values.csv",
            "--target kWh --decimal comma --time date --time time --interval 15min --time-format dmy",
            [7.125, 7.25, 7.375, 7.5],
        ),
        ("spaced.jsonl", "--target flow", [1.5, 2.5]),
    ],
)
def test_values(read, name, flags, values):
    assert read(name, flags).numbers(flags.split()[1]).tolist() == values


@pytest.mark.parametrize(
    ("name", "flags"),
    [("buoy_newest_first.txt", BUOY), ("meter_overlapping.csv", "--target energy --time time")],
)
def test_times_that_go_back_get_a_warning(read, name, flags):
    assert "warning: the time goes back" in read(name, flags).err


def test_two_keys(read):
    result = read("influx_two_keys.csv", "--target _value --key _field --key host --time _time")
    assert "for 3 keys" in result.err
    assert "warning" not in result.err
    assert result.lines[0].startswith("_time,_field,host,_value,")
    assert result.texts("host") == ["a"] * 6 + ["b"] * 3


def test_a_column_with_no_name_is_chosen_by_its_number(read):
    result = read("inverter_unnamed_time.csv", "--time 1", "--target", "Power [kW]")
    assert result.texts("1") == [f"04.03.2025 10:{minute:02}" for minute in range(0, 30, 5)]
    assert result.numbers("Power [kW]")[0] == 1.25


def test_an_unused_column_does_not_make_a_number_a_thousand_times_larger(read, command):
    result = read("dotted_time_comma_values.csv", "--target kWh")
    assert (result.status, result.out) == (1, "")
    assert "--decimal comma" in result.err
    Path("mirrored.csv").write_text("phases;kWh\n1,2;7.125\n1,3;7.250\n")
    assert "--decimal point" in command("forecast mirrored.csv --target kWh").err
