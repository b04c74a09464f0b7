# SPDX-License-Identifier: MIT
"""The raw-frame API and libexanic. The cases are in tests/guest/raw; this is their far end."""

import json
import re
import socket
import subprocess

import pytest

from harness import BUILD, CHECKOUT, traffic, wait_until
from harness.traffic import PEER, TWO_MACHINES
from harness.trigger import Trigger
from harness.wire import LOCAL_ETHERTYPE, wait_for_carrier
from tickwire_vm.far_end import CABLES

SOURCES = sorted((CHECKOUT / "tests/guest/raw").glob("*.c"))
CASES = [name for path in SOURCES for name in re.findall(r"^CASE\((\w+)\)", path.read_text(), re.M)]
HEADERS = [CHECKOUT / "include/tickwire/raw.h", *sorted((CHECKOUT / "include/exanic").glob("*.h"))]
DRIVER = "/sys/bus/pci/drivers/tickwire"
ATE_ID = 7

pytestmark = pytest.mark.machines(*TWO_MACHINES)


class Stage:
    """Does what a case asks for: each method is the first word of a request."""

    def __init__(self, guest):
        self.guest = guest
        self.connection = None
        self._device = None
        self._cable = guest.peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._cable.bind((CABLES[1].interface, int.from_bytes(LOCAL_ETHERTYPE)))

    def play(self, name):
        case = self.guest.spawn(["raw-cases", name])
        while (line := case.readline()) != "passed":
            verb, *rest = line.split(" ", 1)
            getattr(self, verb)(*rest)
            case.stdin.write("\n")
        case.finish()

    def send(self, frame):
        self._cable.send(bytes.fromhex(frame))

    def expect(self, frame):
        assert self._cable.recv(10000).hex() == frame

    def read(self, text):
        wanted = text.encode().decode("unicode_escape").encode("latin-1")
        with self.connection.makefile("rb") as stream:
            assert stream.read(len(wanted)) == wanted

    def set(self, setting):
        name, value = setting.split()
        self.guest.card.set(name, json.loads(value))

    def run(self, command):
        self.guest.run(command)
        if command.endswith(" up"):
            wait_for_carrier(self.guest, True)

    def refusals(self, count):
        """Checks the trigger's count, and raises it by one."""
        assert self.guest.card.get("trigger-refused") == int(count)
        trigger = Trigger(self.guest)
        trigger.send()
        wait_until(lambda: trigger.refused == 1)

    def unbind(self):
        self._device = self.guest.run("readlink /sys/class/net/tw1/device").stdout.split("/")[-1]
        self.guest.run(f"tee {DRIVER}/unbind", self._device)

    def bind(self):
        self.guest.run(f"tee {DRIVER}/bind", self._device)
        self.guest.load_driver()


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("ate_")])
def test_case(guest, name):
    Stage(guest).play(name)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("ate_")])
def test_case_on_an_ate_connection(guest, name):
    """Linux takes a payload only if its sum is right."""
    listener = traffic.listen(guest)
    port = listener.getsockname()[1]
    owner = guest.spawn(f"tickwire run ate-connect --close --id {ATE_ID} {PEER} {port}")
    stage = Stage(guest)
    stage.connection, _ = listener.accept()
    owner.stdin.write("!")
    stage.read("!")
    bad_sums = guest.peer.snmp()["Tcp"]["InCsumErrors"]
    stage.play(name)
    assert guest.peer.snmp()["Tcp"]["InCsumErrors"] == bad_sums
    owner.finish("end")
    stage.read("end")


def test_the_example_finds_the_far_end(guest):
    found = re.fullmatch(
        rf"{PEER} is at 2:0:a:a:1:65, and answered in (\d+) ns\n",
        guest.run(f"raw-frames tw1 {PEER}").stdout,
    )
    assert found
    assert 0 < int(found[1]) < 5e9


def output_of(*command, source=None):
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def test_every_declared_call_is_used_by_a_case():
    code = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.S)
    declared = set(re.findall(r"\b((?:tw_raw|exanic)_\w+)\(", code))
    objects = [BUILD / "obj" / path.relative_to(CHECKOUT).with_suffix(".o") for path in SOURCES]
    used = set(output_of("nm", "--undefined-only", "--just-symbols", *objects).split())
    assert {"tw_raw_open", "exanic_filter_add_ip"} <= declared
    assert not declared - used


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_each_header_compiles_alone(compiler):
    strict = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    assert len(HEADERS) == 12
    assert output_of(*compiler.split(), *strict, *HEADERS) == ""


@pytest.mark.parametrize("compiler", ["cc -xc", "c++ -xc++"])
@pytest.mark.parametrize(
    ("header", "library", "call"),
    [
        ("exanic/exanic.h", "exanic", 'exanic_acquire_handle(""); puts(exanic_get_last_error())'),
        ("tickwire/raw.h", "tickwire-raw", 'tw_raw_open("", 0); puts(tw_raw_error())'),
    ],
    ids=["exanic", "raw"],
)
def test_one_library_is_all_that_a_program_links(tmp_path, compiler, header, library, call):
    source = f"#include <stdio.h>\n#include <{header}>\nint main(void) {{ {call}; }}"
    paths = ["-I", CHECKOUT / "include", "-L", BUILD / "lib", "-o", tmp_path / "program"]
    output_of(*compiler.split(), "-", *paths, f"-l{library}", source=source)
    assert "no such card" in output_of(tmp_path / "program")
