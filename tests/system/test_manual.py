# SPDX-License-Identifier: MIT
"""That --help, the manual pages and completion agree, and how commands answer to mistakes."""

import os
import re
import subprocess

import pytest

from harness import BUILD, CHECKOUT

MAN, COMPLETION = CHECKOUT / "docs/man", CHECKOUT / "tools/completion"
COMMANDS = ["run", "stat", "config", "capture", "doctor", "measure", "fast", "mirror"]
PROGRAMS = [*(f"tickwire {name}" for name in COMMANDS), "exasock", "tickwire-vm", "tickwire-keeper"]
EVERYWHERE = {"--help", "--version"}
ESCAPE = "\x1b[2J"


def call(program, *words):
    name, *command = program.split()
    path = CHECKOUT / "emu/vm" if name == "tickwire-vm" else BUILD / "bin" / name
    return subprocess.run([path, *command, *words], capture_output=True, text=True, check=False)


def page_of(program):
    (path,) = MAN.glob(program.replace(" ", "-") + ".[18]")
    return re.sub(r"\\f[BIR]", "", path.read_text()).replace("\\-", "-")


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))


def completions(line):
    """What bash offers at the end of that line."""
    script = """
        . "$1/$2" && shift && COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        handler=$(complete -p "$1") handler=${handler#*-F }
        ${handler%% *} "$1"; printf '%s\n' "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, "bash", COMPLETION, *line.split(" ")]
    return set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_page_and_completion_name_the_same_options(program):
    shown = call(program, "--help")
    assert (shown.returncode, shown.stderr) == (0, "")
    options = options_in(shown.stdout) | EVERYWHERE
    page = page_of(program)
    entries = "\n".join(re.findall(r"^\.TP\n(.*)", page, re.MULTILINE))
    assert options_in(entries) | EVERYWHERE == options
    for letter, name in re.findall(r"(-[a-gi-zA-Z]), (--[a-z-]+)", shown.stdout):
        assert f"{letter}, {name}" in entries
    assert ".SH EXIT STATUS" in page
    if program != "tickwire-keeper":
        assert completions(f"{program} --") | EVERYWHERE == options


@pytest.mark.parametrize("program", [name for name in PROGRAMS if name != "tickwire-vm"])
def test_each_has_a_version_and_documents_its_statuses(program):
    version = call("tickwire", "--version").stdout
    assert re.fullmatch(r"tickwire \d+\.\d+\.\d+\n", version)
    shown = call(program, "--version")
    assert (shown.returncode, shown.stdout) == (0, version)
    assert "The exit status is" in call(program, "--help").stdout


def test_the_lists_of_commands_settings_and_states_agree():
    assert re.findall(r"^  (\w+) ", call("tickwire", "--help").stdout, re.MULTILINE) == COMMANDS
    assert re.findall(r"^\.B (\w+)$", page_of("tickwire"), re.MULTILINE)[1:] == COMMANDS
    assert completions("tickwire ") == {*COMMANDS, *EVERYWHERE}

    toggles = set(re.findall(r"(\S+) on\|off", call("tickwire config", "--help").stdout))
    assert set(re.findall(r"(\S+) on\|off", page_of("tickwire config"))) == toggles
    assert completions("tickwire config tw1 ") == {"up", "down", "mtu", *toggles}
    assert completions("tickwire config tw1 ate ") == {"on", "off"}

    states = call("tickwire stat", "--state", "x").stderr.splitlines()[0].split(":")[-1].split()
    assert completions("tickwire stat --state ") == set(states)
    assert all(state in page_of("tickwire stat") for state in states)


def test_completion_finds_where_a_launchers_program_begins():
    for line in ("tickwire run --spin 5 --debug bas", "exasock -- bas", "tickwire-vm -- bas"):
        assert "bash" in completions(line)
    assert not completions("tickwire run bash --")


def test_the_pages_format_without_warnings():
    for page in MAN.iterdir():
        command = ["groff", "-man", "-Tutf8", "-ww", "-z", page]
        assert subprocess.run(command, capture_output=True, check=True).stderr == b"", page


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("stat -tx", "no option '-x'"),
        ("stat --port", "'--port' needs a value"),
        ("stat --port 65536", "--port takes a whole number from 1 to 65535"),
        ("stat --port 1 --port 2", "give --port only once"),
        ("stat --dst 10.0.0.1 --dst 10.0.0.2", "give --dst only once"),
        ("stat -p 1 -p 2", "give --pid only once"),
        ("stat --pid -1", "--pid takes a whole number"),
        ("stat --state listen,", "no state ''"),
        ("stat --dst example", "--dst takes an address"),
        ("stat --src 10.0.0.0/33", "from 0 to 32"),
        ("stat --watch=nan", "--watch takes seconds"),
        ("stat --watch 0", "--watch takes seconds"),
        ("stat --count 2", "needs --watch"),
        ("stat tcp", "'tcp' is not an option"),
        ("config tw1 ate", "ate takes on or off"),
        ("config tw1 up turbo on", "no setting 'turbo'"),
        ("config tw1 mtu big", "mtu takes a whole number"),
        ("config --json tw1 up", "leave out --json"),
        ("capture -c 0", "--count takes a whole number from 1"),
        ("capture -B 99999", "--buffer takes a whole number from 1 to 1024"),
        ("doctor 10.10", "not an IPv4 address"),
    ],
)
def test_a_mistake_is_named(words, complaint):
    result = call("tickwire", *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_a_mistake_is_repeated_as_text():
    attempts = [[ESCAPE], ["measure", "trigger", ESCAPE], ["measure", "trigger", f"--{ESCAPE}"]]
    attempts += [[name, f"--{ESCAPE}"] for name in COMMANDS if name != "measure"]
    attempts += [["stat", "--state", ESCAPE], ["config", "tw1", ESCAPE], ["doctor", ESCAPE]]
    for words in attempts:
        result = call("tickwire", *words)
        assert result.returncode == 2
        assert r"\x1b[2J" in result.stderr, words


@pytest.mark.parametrize("command", COMMANDS)
def test_an_odd_letter_stays_text_and_a_full_disk_is_a_failure(command):
    assert "\x1b" not in call("tickwire", command, "-\x1b").stderr
    with open("/dev/full", "w") as full:
        words = [BUILD / "bin/tickwire", command, "--help"]
        result = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, b"No space left" in result.stderr) == (1, True)


def test_capture_keeps_its_bytes_off_a_terminal():
    ours, theirs = os.openpty()
    command = [BUILD / "bin/tickwire", "capture"]
    result = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, check=False)
    os.close(ours)
    os.close(theirs)
    assert result.returncode == 2
    assert b"not for a terminal" in result.stderr
