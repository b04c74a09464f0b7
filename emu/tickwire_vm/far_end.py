# SPDX-License-Identifier: MIT
"""The far ends of the cables: the host's own network stack, in namespaces made for one run."""

import fcntl
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from . import host, product
from .agent import Agent, AgentGoneError
from .host import VmError

TUN = "/dev/net/tun"
TUNSETIFF = 0x400454CA
# Without a virtio header the tap offers no offload, so Linux computes and verifies every checksum.
IFF_TAP_NO_PI = 0x1002
TIMEOUT = 30


@dataclass(frozen=True)
class Cable:
    interface: str
    mac: str
    address: str
    guest_address: str
    network: str


def cable_of(port: int) -> Cable:
    return Cable(
        interface=f"peer{port}",
        mac=f"02:00:0a:0a:{port:02x}:{100 + port:02x}",
        address=f"10.10.{port}.{100 + port}",
        guest_address=f"10.10.{port}.{50 + port}",
        network=f"10.10.{port}.0/24",
    )


# The two that every card has.
CABLES = (cable_of(0), cable_of(1))


def check_prerequisites() -> None:
    host.tool("ip", "iproute2")
    if not os.path.exists(TUN):
        raise VmError(
            f"{TUN} is missing: run 'sudo modprobe tun', or give the container that device"
        )
    if not os.access(TUN, os.R_OK | os.W_OK):
        raise VmError(
            f"you may not open {TUN}: run as root, or restore Debian's default with "
            f"'sudo chmod 666 {TUN}' (--crossover and --probe work without it)"
        )


class FarEnd:
    def __init__(self) -> None:
        channel, their_channel = socket.socketpair()
        self._descriptors, their_descriptors = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._asking = threading.Lock()
        with their_channel, their_descriptors:
            fds = (their_channel.fileno(), their_descriptors.fileno())
            self._process = subprocess.Popen(
                [product.AGENT, "--far-end", *map(str, fds)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=fds,
                start_new_session=True,
            )
        path = f"{product.BIN}:{os.environ.get('PATH', os.defpath)}:{host.SYSTEM_PATH}"
        self.agent = Agent("the far end", channel, {**os.environ, "PATH": path})

    def connect(self, cables: Sequence[Cable], others: Sequence[Cable] = ()) -> list[int]:
        """Returns the descriptor of a tap for each cable. The caller closes them.

        The networks of the `others` are reached through the guest.
        """
        try:
            self.agent.wait_ready(TIMEOUT)
        except AgentGoneError:
            cause = self._process.communicate()[1].decode(errors="replace").strip()
            raise VmError(
                f"no namespace for the far ends ({cause}): run as root, or allow user namespaces "
                "with 'sudo sysctl kernel.unprivileged_userns_clone=1'; a container needs "
                "CAP_SYS_ADMIN and CAP_NET_ADMIN"
            ) from None
        taps = [self._tap(cable.interface) for cable in cables]
        script = _set_up_script(cables, others)
        self.agent.check(["sh", "-ec", script], "set up the far end", TIMEOUT)
        return taps

    def socket(
        self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM, protocol: int = 0
    ) -> socket.socket:
        return socket.socket(family, kind, protocol, self._descriptor(family, kind, protocol))

    def close(self) -> None:
        self.agent.close()
        self._descriptors.close()
        self._process.communicate()

    def _descriptor(self, family: int, kind: int = 0, protocol: int = 0) -> int:
        with self._asking:
            self._descriptors.send(struct.pack("iii", family, kind, protocol))
            answer, fds, _, _ = socket.recv_fds(self._descriptors, 4, 1)
        if not answer:
            raise AgentGoneError("the far end has stopped")
        if not fds:
            (error,) = struct.unpack("i", answer)
            raise OSError(error, os.strerror(error))
        os.set_inheritable(fds[0], False)
        return fds[0]

    def _tap(self, name: str) -> int:
        try:
            fd = self._descriptor(socket.AF_UNSPEC)
            fcntl.ioctl(fd, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP_NO_PI))
        except OSError as error:
            raise VmError(
                f"cannot make a tap with {TUN} ({error.strerror}): run 'sudo modprobe tun', "
                "or give the container that device and CAP_NET_ADMIN"
            ) from error
        return fd


def _set_up_script(cables: Sequence[Cable], others: Sequence[Cable]) -> str:
    lines = ["ip link set lo up"]
    for cable in cables:
        name = cable.interface
        lines += [
            # With no IPv6 address, Linux sends nothing of its own accord.
            f"[ ! -d /proc/sys/net/ipv6 ] || ip link set {name} addrgenmode none",
            f"echo 1 >/proc/sys/net/ipv6/conf/{name}/disable_ipv6 || true",
            f"echo 1 >/proc/sys/net/ipv4/conf/{name}/arp_ignore || true",
            f"ip link set {name} address {cable.mac} up",
            f"ip address add {cable.address}/24 dev {name}",
        ]
    for other in others:
        lines.append(f"ip route add {other.network} via {cables[0].guest_address}")
    return "\n".join(lines)
