# SPDX-License-Identifier: MIT
"""`tickwire fast`, on the host."""

import csv
import gzip
import io
import json
import select
import subprocess
from decimal import Decimal

import pytest

from harness import BUILD, CHECKOUT, TIMEOUT
from tickwire_bench import fast as bench
from tickwire_bench import on_host

COMMAND = [BUILD / "bin/tickwire", "fast"]
SHANGHAI = CHECKOUT / "examples/shanghai.xml"
TRADE_TEXT = (
    "UA3201=<MessageType=UA3201|TradeIndex=1|TradeChannel=1|SecurityID=600000|TradeTime=9300000"
    "|TradePrice=12344|TradeQty=100000>\n"
)
TEMPLATES = """<templates>
  <template name="Text" id="1"><string name="S" charset="unicode"/></template>
  <template name="Numbers" id="2">
    <uInt64 name="U"/><int64 name="I"/><decimal name="D"/><byteVector name="B"/>
  </template>
  <template name="Nest" id="3">
    <sequence name="L"><string name="S" charset="unicode"/></sequence>
    <group name="G"><int32 name="I"/></group>
    <int32 name="I" presence="optional"/>
  </template>
  <template name="Twice" id="4">
    <templateRef name="Text"/><templateRef name="Text"/><templateRef/><templateRef/>
  </template>
</templates>"""


def unsigned(number, groups=None):
    groups = groups or max(1, -(-number.bit_length() // 7))
    data = bytearray(number >> 7 * at & 127 for at in reversed(range(groups)))
    data[-1] |= 128
    return bytes(data)


def signed(number):
    return unsigned(number, max(number, ~number).bit_length() // 7 + 1)


def vector(data):
    return unsigned(len(data)) + data


def text(data):
    return b"\xc0\x81" + vector(data)


def numbers(u=0, i=0, mantissa=0, exponent=0, b=b""):
    return b"\xc0\x82" + unsigned(u) + signed(i) + signed(exponent) + signed(mantissa) + vector(b)


def frame(payload, kind=b"UA1"):
    body = b"35=%s\x0195=%d\x0196=%s\x01" % (kind, len(payload), payload)
    summed = b"8=STEP.1.0.0\x019=%d\x01%s" % (len(body), body)
    return summed + b"10=%03d\x01" % (sum(summed) % 256)


NESTED = b"\xc0\x83\x82" + vector(b'a"') + vector(b"=b") + signed(-1) + b"\x80"
TWICE = b"\xc0\x84" + vector(b"a") + vector(b"b") + text(b"c") + text(b"d")


def run(*arguments, data=b"", status=0):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=data, capture_output=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def templates(tmp_path):
    path = tmp_path / "templates.xml"
    path.write_text(TEMPLATES)
    return path


@pytest.fixture
def fast(templates):
    return lambda data, *options, status=0: run(
        "--templates", templates, *options, "-", data=data, status=status
    )


def objects(output):
    return [json.loads(line, parse_float=Decimal) for line in output.splitlines()]


def rows(output):
    return list(csv.DictReader(io.StringIO(output, newline=""), strict=True))


@pytest.fixture(params=bench.STREAMS.values(), ids=lambda stream: stream.data)
def stored(request):
    """A stream's arguments, and its expected text."""
    stream = request.param
    path = bench.DATA / stream.data
    if not path.exists():
        pytest.skip(f"there is no {path}")
    arguments = ["--templates", bench.DATA / stream.templates, "--skip", stream.skip, path]
    arguments += ["--reset", "message"] if stream.reset == "message" else []
    return arguments, gzip.decompress(path.with_suffix(".expected.txt.gz").read_bytes()).decode()


def as_text(value):
    """Of JSON whose numbers have been kept as they were written."""
    if isinstance(value, dict):
        return "<" + "|".join(f"{name}={as_text(item)}" for name, item in value.items()) + ">"
    return "".join(map(as_text, value)) if isinstance(value, list) else value


def test_stored_streams_give_the_expected_text(stored):
    arguments, expected = stored
    output, errors = run(*arguments)
    assert output.splitlines() == expected.splitlines()
    assert not errors


def test_json_and_csv_say_the_same_of_stored_streams(stored):
    def load(line):
        return json.loads(line, parse_int=str, parse_float=str)

    arguments, expected = stored
    lines = run(*arguments, "--json")[0].splitlines()
    table = rows(run(*arguments, "--csv")[0])
    for line, row, wanted in list(zip(lines, table, expected.splitlines(), strict=True))[::37]:
        message = load(line)
        assert f"{message['template']}={as_text(message['fields'])}" == wanted
        assert row.pop("template") == message["template"]
        cells = {name: load(c) if c[0] == "[" else c for name, c in row.items() if c}
        assert cells == message["fields"]


@pytest.mark.parametrize(
    ("mantissa", "exponent", "written"),
    [
        (5, -2, "0.05"),
        (1250, -2, "12.50"),
        (12, 2, "1200"),
        (-12, -2, "-0.12"),
        (0, 3, "0"),
        (0, -2, "0.00"),
        (2**63 - 1, 63, f"{2**63 - 1}{'0' * 63}"),
        (-(2**63), -63, f"-0.{2**63:063}"),
    ],
)
def test_numbers_are_exact(fast, mantissa, exponent, written):
    u, i = 2**64 - 1, -(2**63)
    data = numbers(u, i, mantissa, exponent, b"\x00\xff")
    assert fast(data)[0] == f"Numbers=<U={u}|I={i}|D={written}|B=00ff>\n"
    fields = {"U": u, "I": i, "D": Decimal(written), "B": "00ff"}
    assert objects(fast(data, "--json")[0]) == [{"template": "Numbers", "id": 2, "fields": fields}]
    assert f',{u},{i},{written},"00ff",' in fast(data, "--format", "csv")[0]


def test_nesting(fast):
    data = NESTED + b"\x80\x80\x80\x81" + TWICE
    assert fast(data)[0].splitlines() == [
        'Nest=<L=<S=a"><S==b>|G=<I=-1>>',
        "Nest=<L=|G=<I=0>|I=0>",
        "Twice=<S=a|S=b|TemplateReference=<Text=<S=c>>|TemplateReference=<Text=<S=d>>>",
    ]
    nest = {"L": [{"S": 'a"'}, {"S": "=b"}], "G": {"I": -1}}
    references = {
        "TemplateReference": {"template": "Text", "id": 1, "fields": {"S": "c"}},
        "TemplateReference#2": {"template": "Text", "id": 1, "fields": {"S": "d"}},
    }
    assert [message["fields"] for message in objects(fast(data, "--json")[0])] == [
        nest,
        {"L": [], "G": {"I": 0}, "I": 0},
        {"S": "a", "S#2": "b", **references},
    ]
    first, second, third = rows(fast(data, "--csv")[0])
    assert list(first) == ["template", "S", "U", "I", "D", "B", "L", "G", "more"]
    assert {name: json.loads(first[name]) for name in nest} == nest
    assert (first["I"], second["I"], second["L"]) == ("", "0", "[]")
    assert (third["S"], json.loads(third["more"])) == ("a", {"S": "b", **references})


def test_text_cannot_break_a_line_or_a_terminal(fast):
    data = text("a\n\x1b[2J\x00\x7f\x9b\u2028浦发 \\".encode()) + text(b"\xc0\xaf\xed\xa0\x80\xe6")
    assert fast(data)[0].splitlines() == [
        r"Text=<S=a\x0a\x1b[2J\x00\x7f\xc2\x9b\xe2\x80\xa8浦发 \>",
        r"Text=<S=\xc0\xaf\xed\xa0\x80\xe6>",
    ]


def test_json_strings_stay_strings(fast):
    strings = ["007", "null", '"\\', "".join(map(chr, range(0x2100))), "😀" * 40000]
    output = fast(b"".join(text(s.encode()) for s in strings) + text(b"a\xffb"), "--json")[0]
    assert [message["fields"]["S"] for message in objects(output)] == [*strings, "a\ufffdb"]


def test_csv_strings_are_no_formulas(fast):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "'a"]
    harmless = ["007", 'a,"b"\r\nc', "a=b", "", "浦发"]
    output = fast(b"".join(text(s.encode()) for s in formulas + harmless), "--csv")[0]
    assert [row["S"] for row in rows(output)] == [f"'{s}" for s in formulas] + harmless
    assert '"Text","007",,,,,,,\r\n' in output


def test_a_numbered_name_is_no_other_fields(fast, templates):
    names = ["a", "a", "a#2", "a", "a#2", "more", "more#2"]
    fields = "".join(f'<uInt32 name="{name}"/>' for name in names)
    templates.write_text(f'<template name="T" id="1">{fields}</template>')
    data = b"\xc0\x81" + bytes(range(0x80, 0x87))
    keys = ["a", "a#3", "a#2", "a#4", "a#2#2", "more", "more#2"]
    assert objects(fast(data, "--json")[0])[0]["fields"] == dict(zip(keys, range(7), strict=True))
    (row,) = rows(fast(data, "--csv")[0])
    assert (row["more#3"], row["more#2"]) == ("5", "6")


def test_names_are_escaped_too(fast, templates):
    templates.write_text(
        '<templates><template name="=T&quot;" id="1"><int32 name="@a,&#10;b"/>'
        '<int32 name="template"/></template></templates>'
    )
    data = b"\xc0\x81\x81\x82"
    assert fast(data)[0] == '=T"=<@a,\\x0ab=1|template=2>\n'
    assert objects(fast(data, "--json")[0])[0]["fields"] == {"@a,\nb": 1, "template": 2}
    (row,) = rows(fast(data, "--csv")[0])
    assert row == {"template": "'=T\"", "'@a,\nb": "1", "template#2": "2", "more": ""}


@pytest.mark.parametrize(
    ("tail", "cause"), [(text(b"abc")[:-1], "cut short"), (b"\xc0\xe3" + text(b"b"), "99")]
)
def test_damage_comes_after_what_was_before_it(fast, tail, cause):
    output, errors = fast(text(b"a") * 5 + tail, status=1)
    assert output == "Text=<S=a>\n" * 5
    assert errors.startswith("tickwire fast: standard input: offset 20: ")
    assert cause in errors
    assert "hint" not in errors


def test_overlong_encodings_need_tolerance(fast):
    data = b"\xc0\x81\x00\x81a"
    assert "decodes with --tolerant" in fast(data, status=1)[1]
    assert fast(data, "--tolerant") == ("Text=<S=a>\n", "")


def test_step_goes_on_after_damage(fast):
    good = frame(text(b"a"))
    output, errors = fast(good + good.replace(b"a", b"b") + frame(text(b"c")), "--step", status=1)
    assert output == "Text=<S=a>\nText=<S=c>\n"
    assert f"offset {len(good)}: the STEP frame's checksum" in errors


def test_frames_without_a_template_are_counted():
    other = frame(b"\xc0" + unsigned(3202), b"UA3202")
    arguments = ["--templates", SHANGHAI, "--step", "-"]
    output, errors = run(*arguments, data=other + frame(bench.TRADE, b"UA3201") + other)
    assert output == TRADE_TEXT
    assert "passed over 2 STEP frames" in errors
    assert "check --templates" in run(*arguments, data=other, status=1)[1]


@pytest.mark.parametrize(
    ("data", "options", "hint"),
    [
        (frame(text(b"a")), [], "add --step"),
        (text(b"a"), ["--step"], "without --step"),
        (gzip.compress(text(b"a"), mtime=0), [], "zcat"),
        (b"\xd4\xc3\xb2\xa1" + bytes(20), [], "tickwire mirror --pcap"),
        ((b"\x04\0\0\0" + text(b"a")) * 9, [], "decodes with --skip 4"),
        (b"\xc0\xe3", [], "--skip N"),
    ],
    ids=["step", "no-step", "gzip", "pcap", "skip", "unknown"],
)
def test_hints(fast, data, options, hint):
    assert hint in fast(data, *options, status=1)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--skip", "-1"], "--skip takes"),
        (["--skip", 2**32], "--skip takes"),
        (["--reset", "often"], "message, frame or never"),
        (["--reset", "frame"], "without --step"),
        (["--format", "xml"], "text, json or csv"),
        (["--colour"], "no option '--colour'"),
        (["another"], "one input"),
    ],
)
def test_wrong_options(fast, options, cause):
    assert cause in fast(b"", *options, status=2)[1]


def test_missing_and_bad_files(templates, tmp_path):
    assert "--templates" in run("-", status=2)[1]
    assert run("--templates", templates, "-") == ("", "")
    assert "absent: No such file" in run("--templates", templates, tmp_path / "absent", status=1)[1]
    assert "Is a directory" in run("--templates", templates, tmp_path, status=1)[1]
    assert "No such file" in run("--templates", tmp_path / "absent", "-", status=1)[1]
    templates.write_text(TEMPLATES.replace("<uInt64", "<uInt65"))
    assert "templates.xml: line 4: " in run("--templates", templates, "-", status=1)[1]


def test_a_failed_write_fails(templates):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*COMMAND, "--templates", templates, "-"],
            input=text(b"a"),
            stdout=full,
            stderr=subprocess.PIPE,
            check=False,
        )
    assert done.returncode == 1
    assert b"cannot write: No space left" in done.stderr


def test_a_pipe_is_answered_before_it_ends(templates):
    command = [*COMMAND, "--templates", templates, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(text(b"a") + b"\xc0")
        assert select.select([job.stdout], [], [], TIMEOUT)[0]
        assert job.stdout.read(100) == b"Text=<S=a>\n"
        job.stdin.write(b"\xe3")
        assert job.wait(TIMEOUT) == 1


def test_memory_is_flat():
    assert bench.peak_kilobytes(300_000) < bench.peak_kilobytes(30_000) + 1000


def test_the_benchmark_visits_every_value(tmp_path):
    (tmp_path / "trades").write_bytes(bench.TRADE * 3)
    tally = on_host.output("fast-tickwire", SHANGHAI, tmp_path / "trades", 0, "message", 0).split()
    assert list(map(int, tally[:3])) == [3, 21, 3 * (6 + 1 + 1 + 6 + 9300000 + 12344 + 100000)]
