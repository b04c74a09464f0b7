# SPDX-License-Identifier: MIT
"""The native API's examples, and the real clients and servers that stand on either side of them."""

import hashlib
import json
import select
import signal
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

from tickwire_vm.far_end import CABLES
from tickwire_vm.servers import unpacked

from . import CHECKOUT, wait_until
from .guest import Guest, Peer, Runner
from .namespace import Namespace
from .process import TIMEOUT, Process
from .traffic import GUEST, Address, pattern

TAP, TAP_LINUX, TAP_OURS = "tap0", "10.20.0.1", "10.20.0.2"
SIZES = {"small": 3000, "large": 1_000_000}
NGINX_CONF = """
daemon off;
master_process off;
user root root;
pid nginx.pid;
error_log stderr crit;
events {{ }}
http {{
    log_format client $remote_addr;
    access_log served client;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {{ listen {}:{}; root .; }}
}}
"""


def text(address: Address) -> str:
    return "{}:{}".format(*address)


def start(runner: Runner, *words: object) -> Process:
    process = runner.spawn(words)
    process.expect("^listening on ")
    return process


def stop(process: Process, number: int = signal.SIGTERM) -> str:
    process.signal(number)
    assert (process.wait(), process.stderr) == (0, "")
    return process.stdout


def reset(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def cpu_seconds(runner: Runner, process: Process) -> float:
    fields = runner.run(f"cat /proc/{process.pid}/stat").stdout.rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


@dataclass
class Bed:
    """Where a proxy runs, with Linux as its clients and as its servers."""

    host: Guest | Namespace
    linux: Peer
    ours: str
    servers: str
    devices: list[str]

    @classmethod
    def on_tap(cls, namespace: Namespace) -> "Bed":
        namespace.add_tap(TAP, TAP_LINUX)
        return cls(namespace, namespace, TAP_OURS, TAP_LINUX, ["--tap", TAP])

    @classmethod
    def on_card(cls, guest: Guest) -> "Bed":
        """Clients come by port 1, and servers are beyond port 0."""
        return cls(guest, guest.peer, GUEST, CABLES[0].address, [])

    def server_address(self) -> Address:
        return self.servers, self.host.unused_port()

    def start(self, program: str, *options: object) -> tuple[Process, Address]:
        front = self.ours, self.host.unused_port()
        return start(self.host, program, "--listen", text(front), *self.devices, *options), front

    def listen(self, address: Address | None = None) -> socket.socket:
        listener = self.linux.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind(address or self.server_address())
        listener.listen()
        return listener

    def dial(self, address: Address, source: str = "") -> socket.socket:
        sock = self.linux.socket()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.bind((source, 0))
        sock.connect(address)
        return sock


def accept_any(listeners: list[socket.socket]) -> tuple[int, socket.socket]:
    (ready,) = select.select(listeners, [], [], TIMEOUT)[0]
    return listeners.index(ready), ready.accept()[0]


class Nginx:
    """Serves a file for each of SIZES, in one process."""

    def __init__(self, runner: Runner, address: Address, parent: Path) -> None:
        self.address, self._runner = address, runner
        self.directory = parent / f"nginx-{address[1]}"
        self.directory.mkdir()
        for name, size in SIZES.items():
            (self.directory / name).write_bytes(pattern(0, size))
        (self.directory / "nginx.conf").write_text(NGINX_CONF.format(*address))
        self.start()

    def start(self) -> None:
        (listening := self.directory / "nginx.pid").unlink(missing_ok=True)
        options = ["-e", "stderr", "-p", self.directory, "-c", "nginx.conf"]
        self.process = self._runner.spawn([unpacked("nginx"), *options])
        wait_until(listening.exists)

    def clients(self) -> list[str]:
        """The address that each request so far has come from."""
        return (self.directory / "served").read_text().split()

    def wait_for_more(self, requests: int) -> None:
        goal = len(self.clients()) + requests
        wait_until(lambda: len(self.clients()) >= goal)


def check_curl(runner: Runner, address: Address) -> None:
    command = f"curl -sS --fail --noproxy '*' http://{text(address)}/large | sha256sum"
    result, wanted = runner.run(command), hashlib.sha256(pattern(0, SIZES["large"])).hexdigest()
    assert (result.stdout.split()[0], result.stderr) == (wanted, "")


class Wrk:
    """Runs until it is told to finish, and compares every body with the server's file."""

    def __init__(
        self, runner: Runner, address: Address, file: Path, connections: int, *options: str
    ) -> None:
        script = CHECKOUT / "tests/system/programs/verify.lua"
        command = ["wrk", "-t1", f"-c{connections}", "-d1h", "-s", script]
        url = f"http://{text(address)}/{file.name}"
        self._process = runner.spawn([*command, *options, url, "--", file])

    def finish(self) -> dict[str, int]:
        """Returns the responses that were `intact` and `wrong`, and the requests that `failed`."""
        return json.loads(stop(self._process, signal.SIGINT).splitlines()[-1])
