"""Files as people save them give the numbers of a clean file, or a message with the place and the cause."""

import csv
import io
import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from support.tables import npy


def upload(daemon, content):
    return daemon.post("/v1/datasets", content.encode() if isinstance(content, str) else content)


def cells(daemon, dataset):
    return list(csv.reader(io.StringIO(daemon.get(f"/v1/datasets/{dataset['id']}/data").decode(), newline="")))


def numbers(daemon, dataset):
    return np.array(cells(daemon, dataset)[1:], float)


CLEAN = [[0, 1.5], [1, -2.25], [2, 1234.5]]
SPELLINGS = {
    "plain": "t,x\n0,1.5\n1,-2.25\n2,1234.5",
    "windows": "\ufefft,x\r\n0,1.5\r\n1,-2.25\r\n2,1234.5\r\n",
    "old mac": "t,x\r0,1.5\r1,-2.25\r2,1234.5\r",
    "doubled returns": "t,x\r\r\ns,V\r\r\n0,1.5\r\r\n1,-2.25\r\r\n2,1234.5\r\r\n",
    "semicolons": "t;x\n0;1,5\n1;-2,25\n2;1.234,5\n",
    "semicolons and points": "t;x\n0;1.5\n1;-2.25\n2;1'234.5\n",
    "tabs and commas": "t\tx\n0\t1,5\n1\t-2,25\n2\t1\u00a0234,5\n",
    "spaces": "  t     x\n  0   1.5\n  1 -2.25\n  2\t1234.5  \n",
    "spaces and commas": "t x\n0 1,5\n1 -2,25\n2 1234,5\n",
    "padded": " t , x \n0,\t+1.5\n1 , \u22122.25\n2, 1.2345E+03\n",
    "quoted": '"t","x"\n"0","1.5"\n"1","-2.25"\n"2","1,234.5"\n',
    "quoted decimal commas": 't,x\n0,"1,5"\n1,"-2,25"\n2,"1234,5"\n',
    "comments": "# it's \"rig 4\nt,x\n0,1.5\n# paused\n1,-2.25\n2,1234.5\n",
    "title": "Rig 4, morning run\n\nt,x\n0,1.5\n1,-2.25\n2,1234.5\n",
    "spreadsheet title": "sep=,\nReport,\n,\nt,x\n0,1.5\n1,-2.25\n2,1234.5\n",
    "settings": "Operator,night shift\nRate,100\nDate,2024-01-31\nt,x\n0,1.5\n1,-2.25\n2,1234.5\n",
    "units": "t,x\ns,degC\n0,1.5\n1,-2.25\n2,1234.5\n",
    "trailing separators": "t,x,,\n0,1.5,,\n1,-2.25\n2,1234.5,\n",
    "empty rows": "t,x\n\n0,1.5\n  \n1,-2.25\n,\n2,1234.5\n,\n\n",
    "json": json.dumps({"columns": ["t", "x"], "rows": CLEAN}),
    "json with the rows first": json.dumps({"rows": CLEAN, "columns": ["t", "x"]}, indent=2),
    "records": npy(np.array([tuple(row) for row in CLEAN], [("t", "i2"), ("x", ">f4")])),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_agree(daemon, name):
    dataset = upload(daemon, SPELLINGS[name])
    assert (dataset["columns"], dataset["rows"]) == (["t", "x"], 3)
    assert numbers(daemon, dataset).tolist() == CLEAN


def saved_somehow(rng):
    """A random table in a random mix of habits: the file, its names and its numbers."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    separator, line_end = pick(",", ", ", ";", "\t", " ", "   "), pick("\n", "\r\n", "\r")
    width, mark = pick(2, 3, 7), "." if "," in separator else pick(".", ",")
    quote, trailer = pick("", '"'), pick("", separator)
    forms = [pick(".0f", ".1f", ".2f", ".5f", ".6e") for _ in range(width)]
    rows = [
        [format(value, form) for value, form in zip(row, forms, strict=True)]
        for row in 300 * rng.standard_normal((pick(2, 5, 40), width))
    ]
    names = [f"{pick('x', 'flow_', 'T')}{column}" for column in range(width)]
    header = pick([], [names], [names, [pick("V", "m/s", "%") for _ in names]])
    body = [[cell.replace(".", mark) for cell in row] for row in rows]
    if header and pick(False, True):
        header[0] = names = ["run", *names]
        header[1:] = [["-", *units] for units in header[1:]]
        body = [[pick("warm", "cold"), *row] for row in body]
    lines = [separator.join(quote + cell + quote for cell in row) + trailer for row in header + body]
    lines.insert(rng.integers(len(header) + 1, len(lines) + 1), pick("", "# a note, 2; 3"))
    title = pick(
        [],
        ["# exported 2024-01-31"],
        ["Morning run" if width > 2 else "Morning", ""],
        ["Rig 4, bay 2; dry", ""] if header else [],
    )
    return line_end.join(title + lines), names if header else [f"c{i + 1}" for i in range(width)], np.array(rows, float)


def test_any_mix_of_habits_gives_the_same_numbers(daemon, rng):
    for _ in range(150):
        content, names, rows = saved_somehow(rng)
        dataset = upload(daemon, content)
        found = [row[-rows.shape[1] :] for row in cells(daemon, dataset)[1:]]
        assert (dataset["columns"], np.array(found, float).tolist()) == (names, rows.tolist()), content


@pytest.mark.parametrize(
    "content, names",
    [
        ("1,2\n3,4\n", ["c1", "c2"]),
        ("1,2,\n3,4,\n", ["c1", "c2"]),
        ("run x y\ncold -18,4 5,5\nwarm 1,5 2,5\n", ["run", "x", "y"]),
        ("run,x\ntrial 1,5\ntrial 2,7\n", ["run", "x"]),
        ("trial 1,5.5,2\ntrial 2,7,3.5\n", ["c1", "c2", "c3"]),
        ("Morning run\n1.5, 2\n3, 4\n", ["c1", "c2"]),
        (npy(np.ones(2, [("T \N{DEGREE SIGN}C", "f8"), ("it's", "i4")])), ["T \N{DEGREE SIGN}C", "it's"]),
        ("Morning run\n1.5,2.5\n3,4\n", ["c1", "c2"]),
        ("[[1, 2], [3, 4]]", ["c1", "c2"]),
        ("Heater 1\n1\n3\n", ["Heater 1"]),
        (",a,b\n0,1.5,2\n1,3,4\n", ["c1", "a", "b"]),
        (",0,1\n0,1.5,2\n1,3,4\n", ["c1", "0", "1"]),
        ("time,1,2\n0,1.5,2\n1,3,4\n", ["time", "1", "2"]),
        ("x-axis,1,2\nsecond,Volt,Volt\n0,1.5,2\n1,3,4\n", ["x-axis", "1", "2"]),
        ("rate\n1/s\n1\n3\n", ["rate"]),
        ("Signals,,\nt,T,unused\n1,2,\n3,4,\n", ["t", "T", "unused"]),
        ("[s],[V]\n1,2\n3,4\n", ["[s]", "[V]"]),
        ('"flow, in";"say ""x"""\n1;2\n3;4\n', ["flow, in", 'say "x"']),
        ("Time (s)  Heater 1\tOil temp\n1 2 3\n4 5 6\n", ["Time (s)", "Heater 1", "Oil temp"]),
        ("t [s] x [m]\n1 2\n3 4\n", ["t [s]", "x [m]"]),
        ("when x\n2024-01-31 10:00:00 1\n2024-01-31 10:00:01 2\n", ["when", "x"]),
        ("day hour x\n2024-01-31 10:00:00 1\n2024-01-31 10:00:01 2\n", ["day", "hour", "x"]),
        ("t,T \N{DEGREE SIGN}C\n1,2\n3,4\n".encode("cp1252"), ["t", "T \ufffdC"]),
    ],
)
def test_names(daemon, content, names):
    dataset = upload(daemon, content)
    assert (dataset["columns"], dataset["rows"]) == (names, 2)


def test_description(daemon):
    dataset = upload(daemon, "Rig\n\nwhen,T,mode\n,degC,\n10:00:00,1,on\n10:00:01,2,off\n")
    assert dataset["kinds"] == ["time", "number", "text"]
    assert (dataset["units"], dataset["first_line"]) == (["", "degC", ""], 5)


@pytest.mark.parametrize("missing", ["", "NaN", "nan", "NA", "n/a", "#N/A", "null"])
def test_missing_cells(daemon, missing):
    dataset = upload(daemon, f"a,b\n{missing},1\n2,{missing}\nNaN,NaN\n3,4\n")
    np.testing.assert_equal(numbers(daemon, dataset), [[np.nan, 1], [2, np.nan], [np.nan, np.nan], [3, 4]])


LONG = "t,x\n" + "1,2.5\n" * 200_000  # longer than the reader's look ahead, and than its window
FAULTS = [
    ("", "empty"),
    ("t,x\n", "no rows"),
    ("t,x0,1.51,2.5", "--data-binary"),
    ("t,x" + "1,2.5" * 300_000, "--data-binary"),
    ("t,x\n0,1\n1,2O\n2,3\n", 'line 3, column 2 (x): "2O" is not a number'),
    ("t,x\n0,about 1\n1,2\n", "line 2, column 2 (x)"),
    ("t,x\nO,1\n1,2\n2,3\n", "line 2, column 1 (t)"),
    ("O,1.5\n1,2\n2,3\n", "line 1, column 1"),
    ("t,x\n#DIV/0!,1\n1,2\n2,3\n", "line 2, column 1 (t)"),
    ("t,x\n0,1\n1,inf\n", "line 3, column 2 (x): the number is infinite"),
    ("t,x\n0,1\n1,1e999\n", "line 3, column 2 (x): the number is infinite"),
    ("t,x\n0\n1,2\n2,3\n", "line 2, column 2"),
    ("t,x\n0,1,2\n1,2\n", "line 2, column 3"),
    ("t,x\n0,1\n1,2,3\n", "line 3, column 3"),
    ("t,x\n0,1,5\n1,2,5\n", "line 1: this line has 2 cells"),
    ("x\n1,5\n2,25\n", "decimal commas"),
    ("t,x\n0,1\n1,2\nt,x\n2,3\n3,4\n4,5\n", "line 4, column 1 (t)"),
    ('t,x\n0,1\n1,"2\n2,3\n', "line 3, column 2 (x): the quote"),
    ("t,x\n0,1\n1,2\0\0\0\n", "binary"),
    ("t,t\n0,1\n", "line 1, column 2: column 1 is also named"),
    ("t\tx\n0\t1,234\n1\t2,500\n", '"1,234" may be 1.234 or 1234'),
    ("t;x\n0;1.234\n1;987\n", '"1.234" may be 1.234 or 1234'),
    ("x\n1.5x\n2\n3\n", "line 2, column 1 (x)"),
    ("t;x\n0,5;1.234\n1,5;987\n", '"1.234" may be 1.234 or 1234'),
    ("t;x\n0;1,5\n1;2,5\n2;3.5\n", "line 4, column 2 (x)"),
    ("t,x\n0,1\n1,2\nTotal,3\n", "line 4, column 1 (t)"),
    ("run,x\na,1\nb,2\nTotal,3\n", '"Total", sums up'),
    ("t,x\n2024-02-28,1\n2024-02-29,2\n2024-02-30,3\n", "line 4, column 1 (t)"),
    ("t,x\n01/02/2024 10:00,1\n01/03/2024 10:00,2\n", "day or the month first"),
    ("t,x\n13/02/2024,1\n02/14/2024,2\n", "line 3, column 1 (t)"),
    ("t,x\n2024-01-31 10:00Z,1\n2024-01-31 10:01,2\n", "time zone"),
    ("t,x\n0,1\n".encode("utf-16"), "UTF-8"),
    (LONG + "1,2.5.\n", "line 200002, column 2 (x)"),
    (LONG + "1,2\0\0\0\n", "line 200002: the line holds a zero byte"),
    ("t,x\n" + "1,\n" * 2000 + "1,2x\n1,2\n1,3\n", 'line 2002, column 2 (x): "2x"'),
    ('{"columns": ["a", "b"],\n"rows": [[1, 2],\n[3]]}', "line 3, row 2, column 2 (b)"),
    ('{"columns": ["a"], "rows": [[1, 2]]}', "row 1, column 2"),
    ('{"columns": ["a"], "rows": [[1], ["x"]]}', "row 2, column 1 (a)"),
    ('{"columns": ["a"], "rows": [[1], [Infinity]]}', "infinite"),
    ('{"columns": ["a"], "rows": [[1], [2]', "the end of the file"),
    ('{"columns": ["a"], "data": [[1]]}', '"data" is not a field'),
    ('{"rows": [[1, 2]], "columns": ["a"]}', "1 names"),
    (npy(np.ones((4, 2)))[:-1], "less than the 4 rows"),
    (npy(np.ones((4, 2))) + b"\0", "more than the 4 rows"),
    (npy(np.ones((2, 2, 2))), "more than two dimensions"),
    (npy(np.ones(2, complex)), "not a real number"),
    (npy(np.array([[1, 2], [3, np.inf]])), "row 2, column 2"),
]


@pytest.mark.parametrize("content, message", FAULTS, ids=range(len(FAULTS)))
def test_faults_are_named_and_nothing_is_stored(daemon, content, message):
    before = daemon.get("/v1/datasets?limit=1")["items"]
    reply = daemon.call("POST", "/v1/datasets", content.encode() if isinstance(content, str) else content)
    assert reply.status == 400 and message in reply.json["detail"], reply.body
    assert daemon.get("/v1/datasets?limit=1")["items"] == before


def test_limits(daemon):
    assert daemon.call("POST", "/v1/datasets", b"1," * 10_000 + b"1\n").status == 413
    assert len(upload(daemon, b"1," * 9_999 + b"1\n")["columns"]) == 10_000
    claim = npy(np.ones((2, 2), order="F")).replace(b"(2, 2), }" + b" " * 9, b"(9000000000, 2), }")
    assert daemon.call("POST", "/v1/datasets", claim).status == 413


def test_every_double_survives_each_format(daemon, rng):
    rows = rng.integers(0, 2**64, (20_000, 3), np.uint64).view(float)
    rows[~np.isfinite(rows)] = -0.0
    text = "\n".join(";".join(f"{value:.17g}".replace(".", ",") for value in row) for row in rows)
    for content in (text, json.dumps(rows.tolist()), npy(rows), npy(np.asfortranarray(rows))):
        assert numbers(daemon, upload(daemon, content)).tobytes() == rows.tobytes()


def test_short_numbers_round_correctly(daemon, rng):
    texts = [
        f"{value:.{decimals}f}" for decimals in range(15) for value in rng.uniform(-1, 1, 500) * 10 ** (14 - decimals)
    ]
    assert numbers(daemon, upload(daemon, "\n".join(texts))).ravel().tolist() == [float(text) for text in texts]


@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"])
def test_npy_types(daemon, rng, kind):
    for byte_order, layout, shape, version in [
        ("<", "C", (5, 3), (1, 0)),
        (">", "F", (5, 3), (2, 0)),
        ("<", "C", 5, (3, 0)),
    ]:
        array = np.frombuffer(rng.bytes(8 * 15), byte_order + kind)[: np.prod(shape)].reshape(shape)
        array = np.array(rng.random(shape) < 0.5 if kind == "b1" else np.nan_to_num(array), array.dtype, order=layout)
        found = numbers(daemon, upload(daemon, npy(array, version=version)))
        assert found.tolist() == array.astype(float).reshape(5, -1).tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S,%f",
        "%d-%b-%Y %H:%M:%S",
        "%B %d, %Y %H:%M",
    ],
)
@pytest.mark.parametrize("start", [datetime(2024, 2, 28, 22), datetime(2024, 1, 2, 23, 30)])
def test_timestamps(daemon, form, start):
    times = [start + timedelta(minutes=20 * i) for i in range(90)]
    dataset = upload(daemon, "when;x\n" + "".join(f"{time:{form}};1\n" for time in times))
    assert [row[0] for row in cells(daemon, dataset)[1:]] == [str(time) for time in times]


@pytest.mark.parametrize(
    "given, back",
    [
        (
            ["2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00"],
            ["2024-03-31 01:59:59+01:00", "2024-03-31 02:00:00+01:00"],
        ),
        (["1969-12-31 23:59:59.123456789", "1970-01-01 00:00:00.250"], None),
        (["01/02/2024 10:00:00", "01/02/2024 10:00:01"], None),
        (["2024-01-31", "2023-12-01"], None),
        (["23:59:59", "00:00:01"], None),
        (["23:59:59", "124:00:01"], None),
    ],
)
def test_times_come_back(daemon, given, back):
    dataset = upload(daemon, "when,x\n" + "".join(f"{time},1\n" for time in given))
    assert dataset["kinds"][0] == "time"
    assert [row[0] for row in cells(daemon, dataset)[1:]] == (back or given)


def test_dates_in_doubt_stay_text(daemon):
    assert upload(daemon, "day,x\n01/02/2024,1\n02/02/2024,2\n")["kinds"] == ["text", "number"]


def test_text_stays_text_in_a_spreadsheet_and_reads_back(daemon):
    texts = ["=1+1", "+cmd", "-x", "@SUM(A1)", "'=quoted", "007", "it's", 'a,"b"\nc', "# not a comment", "plain"]
    dataset = upload(daemon, json.dumps({"columns": ["=name", "x"], "rows": [[text, -1] for text in texts]}))
    table = cells(daemon, dataset)
    assert [row[0] for row in table] == [
        "'=name",
        "'=1+1",
        "'+cmd",
        "'-x",
        "'@SUM(A1)",
        "''=quoted",
        "'007",
        *texts[6:],
    ]
    assert {row[1] for row in table[1:]} == {"-1"}
    again = upload(daemon, daemon.get(f"/v1/datasets/{dataset['id']}/data"))
    assert again["columns"] == ["=name", "x"] and cells(daemon, again) == table
