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
        (
            "grafana_units.csv",
            "--target Temperature --time Time --interval 1h",
            [18, 18.5, 19, 19.5, 20, 20.5],
        ),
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


def test_a_range_is_timed_by_its_start(read):
    result = read("iso_time_ranges.csv", "--target GHI --interval 1min --time", "Observation period")
    assert result.numbers("GHI").tolist() == [11, 11.25, 11.5, 11.75, 12, 12.25]
    names = "--target", "Price [EUR/MWh]", "--time", "MTU (CET/CEST)"
    result = read("market_time_ranges.csv", "--interval 1h --timezone Europe/Berlin", *names)
    assert result.numbers("Price [EUR/MWh]").tolist() == [70, 72.5, 77.5, 80, 82.5, 85]
    assert [text[11:13] for text in result.texts("MTU (CET/CEST)")] == ["00", "01", "03", "04", "05", "06"]
    assert "no row" not in result.err


@pytest.mark.parametrize("padding", ["", ",,"])
def test_notes_under_a_table_are_skipped_but_not_in_one(command, padding):
    table, notes = (EXPORTS / "notes_under_table.csv").read_text().split("10.5\n")
    text = f"{table}10.5\n" + notes.replace(")\n", f"){padding}\n")
    line = "forecast t.csv --units 4 --target T2m --time time --interval 1h"
    Path("t.csv").write_text(text)
    result = command(line)
    assert result.numbers("T2m").tolist() == [8, 8.5, 9, 9.5, 10, 10.5]
    assert result.err.count("a note under the table") == 3
    Path("t.csv").write_text(f"{text}\n20250514:0610,300.0,11.0\n")
    assert "error: line 13" in command(line).err


def test_each_sensor_has_one_unit(read, command):
    result = read("grafana_units.csv", "--target Power")
    assert (result.status, result.out) == (1, "")
    assert "the unit 'kW', but earlier cells have the unit 'W'" in result.err
    line = "forecast t.csv --units 4 --target y --key k --checkpoint model.npz"
    Path("t.csv").write_text("k;y\na;1,5 m3/h\nb;7%\nc;3\na;n/a\nb;-8%\n")
    assert command(line).texts("y") == ["1.5", "7", "3", "", "-8"]
    Path("t.csv").write_text("k;y\na;2 l/s\n")
    assert "earlier cells have the unit 'm3/h'" in command(line).err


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
