import io
import json
from pathlib import Path

import numpy as np
import pytest

from streamrnn.cli.columns import Columns
from streamrnn.cli.feed import ReadOptions
from streamrnn.cli.messages import CommandError
from streamrnn.cli.reader import TextFeed
from streamrnn.cli.reader.lines import MAX_LINE_CHARACTERS
from streamrnn.cli.table import Table

RAW = Path(__file__).resolve().parents[2].parent / "shared" / "data" / "raw"
NAN = float("nan")
COLUMNS = Columns(targets=("air_temp",), inputs=("load",), times=("time",))
CLEAN = "time,air_temp,load\n10:00,20.5,1200\n10:01,,1300.5\n10:02,-3,7\n"
TIMES = ["10:00", "10:01", "10:02"]
VALUES = [[20.5, 1200], [NAN, 1300.5], [-3, 7]]
SEMICOLONS = CLEAN.replace(",", ";")
JSON_LINES = (
    '{"time": "10:00", "air_temp": 20.5, "load": 1200}\n'
    '{"load": 1300.5, "time": "10:01", "air_temp": null}\n'
    '{"time": "10:02", "air_temp": "-3", "load": 7, "note": [1]}\n'
)


class Feed(TextFeed):
    """A pipe that delivers one piece for each read."""

    def __init__(self, pieces):
        super().__init__(io.BytesIO(), "feed")
        self.live, self.pieces, self.reads = True, iter(pieces), 0

    def _await_block(self):
        self.reads += 1
        return next(self.pieces, b"")


def open_table(data, columns=COLUMNS, *, live=False, encoding="utf-8", **options):
    data = data.encode() if isinstance(data, str) else data
    feed = Feed(data.splitlines(keepends=True)) if live else TextFeed(io.BytesIO(data), "input", encoding)
    return Table(feed, columns, ReadOptions(**options))


def read(*arguments, **options):
    chunks = list(open_table(*arguments, **options).chunks())
    labels = [label for chunk in chunks for label in chunk.labels[:, :1].flat]
    return labels, np.concatenate([chunk.values for chunk in chunks])


def assert_reads_as_clean(data, **options):
    times, values = read(data, **options)
    assert times == TIMES
    np.testing.assert_array_equal(values, VALUES)


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": " time  air_temp   load\n10:00      20.5   1200\n10:01        NA 1300.5\n10:02  -3  7\n",
    "aligned, a space in a name": "time   Air temp  load\n10:00  20.5  1200\n10:01  -  1300.5\n10:02  -3  7",
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("20.5", '"20,5"').replace("1300.5", '"1300,5"'),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("1300.5", '"1,300.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200").replace("1300", "1.300"),
    "thousands spaces": SEMICOLONS.replace("1300", "1\xa0300"),
    "a decimal mark for each column": SEMICOLONS.replace("20.5", "20,5"),
    "full-width digits": CLEAN.replace("20.5", "\uff12\uff10\uff0e\uff15"),
    "minus sign": CLEAN.replace("-3", "\N{MINUS SIGN}3"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Logger 7\nSite,Roof\n\n" + CLEAN,
    "title that names the columns": "time air_temp load of hall 2\n" + CLEAN,
    "comment mark": "# " + CLEAN,
    "units": CLEAN.replace("load\n", "load\n,°C,1/s\n"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on some rows": CLEAN.replace("1200", "1200,"),
    "names in another case": CLEAN.replace("time,air_temp,load", " TIME , Air Temp,Load "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "header repeated": CLEAN.replace("10:02", "time,air_temp,load\n10:02"),
    "totals": CLEAN + "Total,17.5,2507.5\n",
    "JSON Lines": JSON_LINES,
    "JSON Lines, absent field": JSON_LINES.replace(', "air_temp": null', ""),
    "JSON Lines, another case": JSON_LINES.replace("load", "Load"),
    **{
        f"missing as {text}": CLEAN.replace(",,", f",{text},") for text in ["NA", "n/a", "NaN", "#N/A", "inf"]
    },
}


@pytest.mark.parametrize("live", [False, True], ids=["file", "feed"])
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_as_the_clean_file(form, live):
    assert_reads_as_clean(SAVED_FORMS[form], live=live)


def test_pieces_may_end_anywhere():
    data = CLEAN.replace("load", "load,°").replace("\n10", ",\r\n10").replace("7\n", "7,\n").encode()
    table = Table(Feed(bytes([byte]) for byte in data), COLUMNS, ReadOptions())
    np.testing.assert_array_equal(np.concatenate([chunk.values for chunk in table.chunks()]), VALUES)


@pytest.mark.parametrize(("text", "lines_above"), [(CLEAN, 1), (JSON_LINES, 0)])
def test_a_feed_yields_each_row_before_reading_the_next(text, lines_above):
    feed = Feed(text.encode().splitlines(keepends=True))
    table = Table(feed, COLUMNS, ReadOptions())
    assert [feed.reads - lines_above for _ in table.chunks()] == [1, 2, 3]


def test_a_long_file_comes_in_chunks():
    chunks = list(open_table("y\n" + "1.5\n" * 100_000, Columns(("y",))).chunks())
    assert sum(map(len, chunks)) == 100_000
    assert max(map(len, chunks)) < 20_000


def test_a_quoted_cell_may_hold_a_line_break():
    text = 'time,"air\ntemp",load,note\n10:00,20.5,1200,"a,\n5,6"\n10:01,,1300.5,5" pipe\n10:02,-3,7,\n'
    assert_reads_as_clean(text)


def test_export_details_that_name_the_column_are_not_the_header():
    _, values = read("Channel,y\nRate,10\nt,x,y\n1,2,3\n", Columns(("y",)))
    assert values.tolist() == [[3]]


def test_one_column_with_decimal_commas_and_a_missing_value():
    _, values = read('y\n""\n1,5\n\n2\n', Columns(("y",)))
    np.testing.assert_array_equal(values[:, 0], [NAN, 1.5, 2])


def test_the_exact_spelling_tells_similar_names_apart():
    assert read("t,T\n1,2\n", Columns(("T", "t")))[1].tolist() == [[2, 1]]
    assert read('{"t":1,"T":2}\n{"t":3}', Columns(("T", "t")))[1][1].tolist() == pytest.approx(
        [NAN, 3], nan_ok=True
    )


def test_json_keeps_times_as_typed_and_reaches_nested_fields():
    text = '{"t": 1700000000123456789, "env": {"on": true}}\n{"t": 1.50, "env": {"on": false}}\n'
    times, values = read(text, Columns(("env.on",), times=("t",)))
    assert (times, values.tolist()) == (["1700000000123456789", "1.50"], [[1], [0]])


def test_a_sparse_json_field_may_first_appear_far_down():
    text = '{"x": 1}\n' * 20_000 + json.dumps({"x": 1, "y": 2})
    assert read(text, Columns(("y",), ("x",)))[1][-1].tolist() == [2, 1]


@pytest.mark.parametrize(
    "text", ["1,2.5\n3,4\n", "1;2,5\n3;4\n", "1 2,5\n3 4,0\n", "Roof\n52.1 4.3 m\n 1 2.5\n 3 4\n"]
)
def test_without_a_header_columns_are_numbered(text):
    assert read(text, Columns(("2", "1")), has_header=False)[1].tolist() == [[2.5, 1], [4, 3]]


def test_missing_codes_match_as_text_and_as_numbers():
    _, values = read("x;y\n-200,0;err\n1,5;-200\n", Columns(("x", "y")), missing=["-200", "ERR"])
    np.testing.assert_array_equal(values, [[NAN, NAN], [1.5, NAN]])


def test_a_usual_missing_code_is_pointed_out(capsys):
    assert read("y\n1\n-9999\n", Columns(("y",)))[1].tolist() == [[1], [-9999]]
    assert "line 3: -9999 is taken as a reading" in capsys.readouterr().err


def test_a_doubtful_point_is_pointed_out(capsys):
    assert read("x;y\n1;1.234\n", Columns(("y",)))[1].tolist() == [[1.234]]
    assert "--decimal comma" in capsys.readouterr().err


def test_another_column_can_show_the_decimal_mark():
    assert read("x;y\n0,5;1,234\n", Columns(("y",)))[1].tolist() == [[1.234]]


@pytest.mark.parametrize(
    ("data", "message", "settled_by", "expected"),
    [
        ("x;y\n1;1,234\n", "line 2: '1,234'.*--decimal", {"decimal_mark": ","}, [1.234]),
        ("x;y\n1;1,234\n", "line 2: '1,234'.*--decimal", {"decimal_mark": "."}, [1234]),
        ("x;y\n1;1.5\n2;2.5\n3;3,5\n", "line 4.*decimal comma", {"skip_bad_lines": True}, [1.5, 2.5]),
        ("x,y\n1,2\n2,off\n", "line 3: 'off'.*--missing", {"missing": ["off"]}, [2, NAN]),
        ("x,y\n1,1_2\n2,3\n", "line 2: '1_2'.*not a number", {"skip_bad_lines": True}, [3]),
        ("x,y\n1,2,5\n2,3\n", "line 2.*3 comma-separated cells.*has 2", {"skip_bad_lines": True}, [3]),
        ("x,y\n1,2\n2\n", "line 3.*1 comma-separated cell,", {"skip_bad_lines": True}, [2]),
        ('x,y\n1,"2\n2,3\n', "line 2: a quote is never closed", {"skip_bad_lines": True}, [3]),
        ("°,y\n1,2\n".encode("cp1252"), "line 1.*--encoding", {"encoding": "cp1252"}, [2]),
        ("x,y\n1,2\n".encode("utf-16"), "line 1.*--encoding", {"encoding": "utf-16"}, [2]),
        ("x\t\ty\n1\t2\n", "line 2.*--separator", {"separator": " "}, [2]),
        ("note\n" * 200 + "x,y\n1,2\n", "--skip-lines", {"skip_lines": 200}, [2]),
    ],
)
def test_a_doubtful_file_names_the_line_and_the_flag(data, message, settled_by, expected):
    with pytest.raises(CommandError, match=message):
        read(data, Columns(("y",)))
    np.testing.assert_array_equal(read(data, Columns(("y",)), **settled_by)[1][:, 0], expected)


@pytest.mark.parametrize("live", [False, True], ids=["file", "feed"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no rows"),
        ("Log\nt,temperature\n1,2\n", "no column 'temprature'.*did you mean 'temperature'.*'t', "),
        ("t,temperature\n", "no column 'temprature'.*'t', 'temperature'"),
        ('{"t": 1, "temperature": 2}\n', "no column 'temprature'.*'t', 'temperature'"),
        ("1,2\n3,4\n", "--no-header"),
        ("temprature,temprature\n1,2\n", "columns 1 and 2 are both called"),
        ('[\n{"temprature": 1}\n]\n', "one JSON document"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(text, message, live):
    with pytest.raises(CommandError, match=message):
        read(text, Columns(("temprature",)), live=live)


def test_a_misspelt_column_does_not_wait_for_a_feed_to_end():
    feed = Feed([b"t,y\n", *[b"1,2\n"] * 50])
    with pytest.raises(CommandError, match="no column 'z'"):
        Table(feed, Columns(("z",)), ReadOptions())
    assert feed.reads == 2


@pytest.mark.parametrize("garble", [b"10:0", b"10:01,2x,5", b'10:01,"2,5', b"\xff\xfe\0", b"1,2,3,4", b"{"])
@pytest.mark.parametrize("text", [CLEAN, JSON_LINES], ids=["csv", "json"])
def test_a_feed_goes_on_after_a_garbled_line(text, garble, capsys):
    lines = text.encode().splitlines()
    table = open_table(b"\n".join([*lines[:2], garble, *lines[2:]]), live=True)
    np.testing.assert_array_equal(np.concatenate([chunk.values for chunk in table.chunks()]), VALUES)
    assert table.bad_lines.skipped.count == 1
    assert "line 3 skipped" in capsys.readouterr().err


def test_a_json_feed_may_be_joined_in_the_middle_of_a_line():
    assert_reads_as_clean('5, "load": 1}\n' + JSON_LINES, live=True)


def test_a_noisy_feed_does_not_fill_the_log(capsys):
    table = open_table(CLEAN + "noise\n" * 1000, live=True)
    list(table.chunks())
    assert table.bad_lines.skipped.count == 1000
    assert len(capsys.readouterr().err.splitlines()) < 20


def test_an_endless_line_is_refused_without_reading_it_all():
    feed = Feed(b"1" * 50_000 for _ in range(10_000))
    with pytest.raises(CommandError, match="line 1 is over the limit"):
        Table(feed, COLUMNS, ReadOptions())
    assert feed.reads <= MAX_LINE_CHARACTERS // 50_000 + 1


@pytest.mark.skipif(not RAW.is_dir(), reason="the raw logger exports are not in ../shared/data")
@pytest.mark.parametrize(
    ("name", "column", "options", "field", "separator", "lines_above"),
    [
        ("AirQualityUCI.csv", "co(gt)", {"missing": ["-200"]}, 2, ";", 1),
        ("201205101519-LAC-1-T-222-6.csv", "x", {}, 2, ";", 1),
        ("surfrad-slv16001.dat", "39", {"has_header": False}, 38, None, 2),
        ("surfrad-slv16001.dat", "1", {"has_header": False}, 0, None, 2),
    ],
)
def test_real_exports(name, column, options, field, separator, lines_above):
    lines = (RAW / name).read_text().splitlines()[lines_above:]
    expected = np.array([float(line.split(separator)[field].replace(",", ".")) for line in lines])
    expected[expected == -200] = NAN
    _, values = read((RAW / name).read_bytes(), Columns((column,)), **options)
    np.testing.assert_array_equal(values[:, 0], expected)
