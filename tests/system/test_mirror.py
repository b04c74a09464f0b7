# SPDX-License-Identifier: MIT
"""`tickwire mirror` on captures, on the host."""

import gzip
import hashlib
import json
import random
import re
import resource
import signal
import subprocess

import pytest

from harness import BUILD, CHECKOUT, TIMEOUT, captures, scaled, wait_until
from harness.captures import Flow, framed, pcap, pcapng
from harness.packets import FIN, SYN
from tickwire_bench import mirror as bench

COMMAND = [BUILD / "bin/tickwire", "mirror"]
DATA = CHECKOUT.parent / "shared/data"
STORED = [
    "206_example_c",
    "missing-syn",
    "one_tcp_stream_max_seq",
    "reorder",
    "ssh-dups",
    "unidirectional_tcp_stream_with_missing_packet",
]
FLOW, SIX = Flow(), Flow("2001:db8::1", 9129, "2001:db8::2", 40000)
LABEL = "192.0.2.1:9129>192.0.2.2:40000"
PACKETS = [
    FLOW.tcp(-3, flags=SYN),
    FLOW.tcp(0, b"cd"),
    SIX.tcp(5, b"six"),
    FLOW.back.tcp(7, b"back"),
    FLOW.tcp(-2, b"ab"),
    FLOW.tcp(2, b"e", FIN),
]
FILES = {FLOW.file: b"abcde", FLOW.back.file: b"back", SIX.file: b"six"}
FRAMES = [framed(packet) for packet in PACKETS]


def run(*arguments, data=b"", status=0, **more):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(
        command, input=data, capture_output=True, check=False, timeout=TIMEOUT, **more
    )
    assert done.returncode == status, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def ethernet(packets, **more):
    return pcap(map(framed, packets), **more)


def files_in(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def gaps_in(errors, label=LABEL):
    pattern = rf"{re.escape(label)} \(connection \d+\): gap at offset (\d+), length (\d+)"
    return [[int(offset), int(length)] for offset, length in re.findall(pattern, errors)]


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def stored(name):
    if not (DATA / name).exists():
        pytest.skip(f"there is no {DATA / name}")
    return DATA / name


@pytest.fixture
def out(tmp_path):
    return tmp_path / "made/with/parents"


@pytest.fixture
def save(out):
    """Returns the files, and standard error."""

    def save_streams(capture, *options, **more):
        output, errors = run("--pcap", "-", "--out", out, *options, data=capture, **more)
        assert not output
        return files_in(out), errors

    return save_streams


@pytest.mark.parametrize("name", STORED)
def test_stored_captures_give_the_expected_bytes_and_gaps(name, out):
    flows = json.loads(stored("tcp/expected.json").read_text())[f"{name}.pcap"]["flows"]
    _, errors = run("--pcap", stored(f"tcp/{name}.pcap"), "--out", out)
    found = {file: hashlib.md5(data).hexdigest() for file, data in files_in(out).items()}
    to_file = str.maketrans(":>", ".-")
    assert found == {label.translate(to_file): flow["md5"] for label, flow in flows.items()}
    for label, flow in flows.items():
        assert gaps_in(errors, label) == flow["gaps"]
    early, twice = (sum(flow[key] for flow in flows.values()) for key in ("early", "duplicate"))
    assert f"early segments: {early}, duplicates: {twice}," in errors


def linked(link, tags=0):
    return pcap([framed(packet, link, tags) for packet in PACKETS], link)


FORMATS = {
    "pcap": pcap(FRAMES),
    "big-endian": pcap(FRAMES, order=">"),
    "nanoseconds": pcap(FRAMES, nano=True),
    "pcapng": pcapng(FRAMES),
    "pcapng, big-endian, three interfaces": pcapng(FRAMES, (1, 1, 1), ">"),
    "pcapng, two sections": pcapng(FRAMES[:2]) + pcapng(FRAMES[2:]),
    "pcapng, two snap lengths": pcapng(FRAMES, (1, 1), snaps=(96, 262144)),
    "pcapng, an unused link type": pcapng(FRAMES, order=">", unused=(captures.COOKED_V2,)),
    "three tags": linked(captures.ETHERNET, 3),
    "cooked": linked(captures.COOKED),
    "cooked, tagged": linked(captures.COOKED, 1),
    "cooked v2": linked(captures.COOKED_V2),
    "cooked v2, tagged": linked(captures.COOKED_V2, 2),
    "raw": linked(captures.RAW),
    "BSD loopback": linked(captures.BSD_LOOPBACK),
    "OpenBSD loopback": linked(captures.OPENBSD_LOOPBACK),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_files(name, save, tmp_path):
    assert save(FORMATS[name], "--bad-checksums", "drop")[0] == FILES
    (tmp_path / "capture").write_bytes(FORMATS[name])
    run("--pcap", tmp_path / "capture", "--out", tmp_path / "from-file")
    assert files_in(tmp_path / "from-file") == FILES


@pytest.mark.parametrize("nano", [False, True])
@pytest.mark.parametrize(("hole_ms", "gaps"), [(601, []), (599, [[0, 2]])])
def test_timers_go_by_the_captures_times(save, nano, hole_ms, gaps):
    capture = pcap(FRAMES, nano=nano, step_ns=200_000_000)
    assert gaps_in(save(capture, "--hole-ms", hole_ms)[1]) == gaps


def test_a_packet_of_another_link_type_ends_the_reading(save):
    first = pcapng([FRAMES[1]], (1, 113))
    files, errors = save(pcapng(FRAMES[1:], (1, 113)), status=1)
    assert files == {FLOW.file: b"cd"}
    assert f"offset {len(first)}: this packet's link type" in errors


def test_a_filter_chooses_streams(save):
    assert save(pcap(FRAMES), "ip", "and src port", 9129)[0] == {FLOW.file: b"abcde"}


def test_a_snap_length_leaves_gaps(save):
    files, errors = save(ethernet([FLOW.tcp(0, b"0123456789"), FLOW.tcp(10, b"x")], snap=60))
    assert (files, gaps_in(errors)) == ({FLOW.file: b"012345x"}, [[6, 4]])


@pytest.mark.parametrize(
    ("options", "data", "report"),
    [
        ("", b"abX", "bad checksums: 2 (kept"),
        ("--bad-checksums drop", b"a", "bad checksums: 2 (dropped"),
        ("--bad-checksums drop --unfinished-checksums good", b"ab", "bad checksums: 1 (dropped"),
    ],
)
def test_bad_checksums_are_counted(save, options, data, report):
    spoilt = FLOW.tcp(2, b"c")[:-1] + b"X"
    capture = ethernet([FLOW.tcp(0, b"a"), FLOW.tcp(1, b"b", finished=False), spoilt])
    files, errors = save(capture, *options.split())
    assert files == {FLOW.file: data}
    assert report in errors


@pytest.mark.parametrize(
    ("options", "report"),
    [
        ("", "gaps: 0"),
        ("--preset paper", "gap at offset 0, length 1: too many pieces"),
        ("--slots 6 --preset paper", "gaps: 0"),
        ("--stream-bytes 11", "gap at offset 0, length 1: too many bytes"),
        ("--total-bytes 1K", "gaps: 6"),
        ("--connections 1", "closed to make room: 2"),
        ("--idle-ms 1", "connections: 14"),
    ],
)
def test_limits_are_settings(options, report):
    odd, even = ([FLOW.tcp(at, b"x") for at in range(first, 12, 2)] for first in (1, 0))
    capture = ethernet([FLOW.tcp(-1, flags=SYN), *odd, SIX.tcp(0, b"x"), *even], step_ns=2_000_000)
    assert report in run("--pcap", "-", *options.split(), data=capture)[1]


def test_a_reordered_join_is_reported_or_awaited(save):
    capture = ethernet([FLOW.tcp(2, b"cd"), FLOW.tcp(0, b"ab")])
    files, errors = save(capture, "--join-ms", 0)
    assert files == {FLOW.file: b"cd"}
    assert "before the start of a joined stream: 2" in errors
    assert save(capture, "--overwrite")[0] == {FLOW.file: b"abcd"}


def test_reused_ports_get_files_of_their_own(save):
    packets = [FLOW.tcp(start, b"%d" % start, SYN) for start in (900, 10, 70000)]
    expected = {FLOW.file: b"900", f"{FLOW.file}.2": b"10", f"{FLOW.file}.3": b"70000"}
    assert save(ethernet(packets))[0] == expected


def test_more_streams_than_descriptors_and_buffers(save):
    flows = [Flow(source_port=1 + port) for port in range(4200)]
    packets = [flow.tcp(at * 5, b"%5d" % flow.source_port) for at in (0, 1) for flow in flows]
    files, _ = save(ethernet(packets), preexec_fn=limit(resource.RLIMIT_NOFILE, 8))
    assert files == {flow.file: b"%5d" % flow.source_port * 2 for flow in flows}


def test_nothing_is_replaced_unasked(save, out):
    others = {"notes": b"mine", "192.000.002.001.09129-192.000.002.002.40000": b"tcpflow's"}
    out.mkdir(parents=True)
    for name, data in others.items():
        (out / name).write_bytes(data)
    assert save(pcap(FRAMES))[0] == FILES | others
    again = ethernet([FLOW.tcp(0, b"new")])
    files, errors = save(again, status=1)
    assert files == FILES | others
    assert "--overwrite" in errors
    assert save(b"no capture" * 9, "--overwrite", status=1)[0] == FILES | others
    assert save(again, "--overwrite")[0] == {FLOW.file: b"new"} | others


def test_a_failed_write_is_reported(save):
    _, errors = save(pcap(FRAMES), status=1, preexec_fn=limit(resource.RLIMIT_FSIZE, 4))
    assert re.search(rf"cannot write .*/{FLOW.file}: File too large", errors)


def test_without_an_output_the_streams_are_listed():
    packets = [*PACKETS, SIX.tcp(10, b"!"), FLOW.udp(b"abc"), FLOW.udp(b"d")]
    output, _ = run("--pcap", "-", data=ethernet(packets))
    assert [" ".join(line.split()) for line in output.splitlines()] == [
        "connection flow bytes gaps missing end",
        f"1 {LABEL} 5 0 0 the sender closed the stream",
        "1 192.0.2.2:40000>192.0.2.1:9129 4 0 0 no SYN; the input ended",
        "2 [2001:db8::1]:9129>[2001:db8::2]:40000 4 1 2 no SYN; the input ended",
        f"UDP {LABEL} 4 0 0 datagrams: 2",
    ]


@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("damage", ["in the header", "in the frame", "a wild length"])
def test_damage_gives_what_came_before_and_its_offset(save, write, damage):
    whole, offset = write(FRAMES), len(write(FRAMES[:4]))
    capture = {
        "in the header": whole[: offset + 3],
        "in the frame": whole[: offset + 40],
        "a wild length": whole[: offset + 4] + b"\x7c" * 8 + whole[offset + 12 :],
    }[damage]
    files, errors = save(capture, "tcp", status=1)
    assert files == FILES | {FLOW.file: b"cd"}
    assert gaps_in(errors) == [[0, 2]]
    assert f"standard input: offset {offset}: " in errors


@pytest.mark.parametrize(
    ("arguments", "data", "status", "message"),
    [
        ("--pcap -", b"", 1, "offset 0: it is empty"),
        ("--pcap -", b"plain text, and no capture", 1, "offset 0: cannot read it as pcap"),
        ("--pcap -", gzip.compress(pcap(FRAMES)), 1, "zcat"),
        ("--pcap -", pcap([], 105), 1, "link type 802.11"),
        ("--pcap -", pcapng(FRAMES, (1, 113)), 1, "interfaces that are alike"),
        ("--pcap - port and", pcap([]), 1, "cannot use the filter 'port and'"),
        ("--pcap - --out /dev/null/x", pcap([]), 1, "Not a directory"),
        ("--pcap /", b"", 1, "Is a directory"),
        ("--pcap /absent", b"", 1, "/absent: No such file"),
        ("", b"", 2, "give one input"),
        ("--pcap - -i tw0", b"", 2, "give one input"),
        ("--pcap", b"", 2, "'--pcap' needs a value"),
        ("--pcap - --fast", b"", 2, "no option '--fast'"),
        ("--pcap - --slots 0", b"", 2, "--slots takes a number from 1"),
        ("--pcap - --stream-bytes 2G", b"", 2, "to 1073741824"),
        ("--pcap - --preset best", b"", 2, "only preset is paper"),
        ("--pcap - --step", b"", 2, "--templates"),
        ("--pcap - --card", b"", 2, "give -i PORT"),
        ("--pcap - --from 192.0.2.1", b"", 2, "are for --card"),
        ("--pcap - --to 192.0.2.1:0", b"", 2, "--to takes an IPv4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_explained(arguments, data, status, message):
    assert message in run(*arguments.split(), data=data, status=status)[1]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_pipe_is_followed_until_a_signal(out, ending):
    command = [*COMMAND, "--pcap", "-", "--out", out, "--join-ms", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(pcap(FRAMES[:4]))
        process.stdin.flush()
        wait_until((out / FLOW.back.file).exists)
        assert "another run" in run(*command[2:], data=pcap([]), status=1)[1]
        process.send_signal(ending)
        assert process.wait(TIMEOUT) == 0
        assert gaps_in(process.stderr.read().decode()) == [[0, 2]]
    assert files_in(out) == FILES | {FLOW.file: b"cd"}


@pytest.fixture
def decode(tmp_path):
    path = tmp_path / "templates.xml"
    path.write_text(
        '<templates><template name="T" id="1"><uInt32 name="N"/></template></templates>'
    )
    return lambda packets, *options, status=0, **more: run(
        "--pcap", "-", "--templates", path, *options, data=ethernet(packets, **more), status=status
    )


def message(number):
    return bytes([0xC0, 0x81, 0x80 | number])


def step_frame(payload, kind=b"UA1"):
    body = b"35=%s\x0195=%d\x0196=%s\x01" % (kind, len(payload), payload)
    summed = b"8=STEP.1.0.0\x019=%d\x01%s" % (len(body), body)
    return summed + b"10=%03d\x01" % (sum(summed) % 256)


def test_streams_and_datagrams_are_decoded_and_saved(decode, out):
    data = message(1) + message(3)
    packets = [FLOW.tcp(-1, data[:4], SYN), SIX.udp(message(2)), FLOW.tcp(4, data[4:])]
    assert decode(packets, "--out", out) == ("T=<N=1>\nT=<N=2>\nT=<N=3>\n", "")
    assert files_in(out) == {FLOW.file: data}
    lines = decode(packets, "--label")[0].splitlines()
    assert lines[:2] == [f"{LABEL} T=<N=1>", "[2001:db8::1]:9129>[2001:db8::2]:40000 T=<N=2>"]
    assert LABEL in json.loads(decode(packets, "--label", "--json")[0].splitlines()[0]).values()


def test_step_frames_are_found_after_a_join_and_a_gap(decode):
    data = b"".join(step_frame(message(number)) for number in range(4))
    hole = len(data) // 2 + 10
    packets = [FLOW.tcp(5, data[5:hole]), FLOW.tcp(hole + 7, data[hole + 7 :])]
    output, errors = decode(packets, "--step", status=1)
    assert output == "T=<N=1>\nT=<N=3>\n"
    assert gaps_in(errors) == [[hole - 5, 7]]


def test_decoding_names_the_first_streams_that_are_joined_or_forgotten(decode):
    packets = [FLOW.tcp(3 * number, message(number)) for number in range(30)]
    output, errors = decode(packets, "--idle-ms", 50, step_ns=captures.SECOND)
    assert len(output.splitlines()) == 30
    assert errors.count("): joined without a SYN") == errors.count("): forgotten as idle") == 20
    assert "streams joined without a SYN: 30" in errors
    assert "streams forgotten as idle: 29" in errors


WHOLE = step_frame(message(1))
DATAGRAM = FLOW.udp(WHOLE)
LOSSES = {
    "gap at offset": FLOW.tcp(2 * len(WHOLE), WHOLE),
    f"length {len(WHOLE) - 1}: the input ended": FLOW.tcp(2 * len(WHOLE)),
    "IP fragments: 1": DATAGRAM[:6] + b"\x20" + DATAGRAM[7:],
    "packets cut short: 1": DATAGRAM[:-1],
    "before the start of a joined stream": FLOW.tcp(-len(WHOLE), WHOLE),
}


@pytest.mark.parametrize("report", LOSSES)
def test_a_loss_fails_decoding_but_not_listing(decode, report):
    packets = [FLOW.tcp(0, WHOLE), LOSSES[report]]
    output, errors = decode(packets, "--step", status=1, step_ns=captures.SECOND)
    assert output.startswith("T=<N=1>\n")
    assert report in errors
    assert report in run("--pcap", "-", data=ethernet(packets, step_ns=captures.SECOND))[1]


def test_decoding_nothing_is_a_failure(decode):
    assert "no message was decoded" in decode([DATAGRAM], "--step", "port 1", status=1)[1]


def test_the_wrong_templates_are_noticed(decode):
    _, errors = decode([FLOW.tcp(0, step_frame(b"\xc0\x89", b"UA9"))], "--step", status=1)
    assert "no template: 1" in errors
    assert "no message was decoded" in errors


def test_a_stored_feed_survives_a_shuffle():
    data = stored("fast/moex/increment_a.dat").read_bytes()
    dice = random.Random(1)
    offsets = [*range(0, len(data), 1400), *dice.sample(range(len(data)), 50)]
    offsets.sort(key=lambda at: at + dice.randrange(50_000))
    packets = [
        FLOW.tcp(-1001, flags=SYN),
        *(FLOW.tcp(at - 1000, data[at : at + 1400]) for at in offsets),
    ]
    output, errors = run(
        "--pcap", "-", "--templates", DATA / "fast/moex/templates.xml", data=ethernet(packets)
    )
    expected = gzip.decompress((DATA / "fast/moex/increment_a.expected.txt.gz").read_bytes())
    assert (output.splitlines(), errors) == (expected.decode().splitlines(), "")


def test_tcpflow_agrees_on_the_benchmarks_capture(tmp_path):
    capture = tmp_path / "streams.pcap"
    size = bench.generate(capture, bench.Shape(scaled(200, 5000), 200))
    for subject in (bench.OURS, bench.THEIRS):
        subprocess.run(bench.command_of(subject, capture, tmp_path / subject), check=True)
    ours = bench.contents(tmp_path / bench.OURS)
    assert ours == bench.contents(tmp_path / bench.THEIRS)
    assert sum(length for length, _ in ours.values()) == size
