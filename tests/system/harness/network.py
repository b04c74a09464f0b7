# SPDX-License-Identifier: MIT
"""Changes to the network of a shared guest, and their undoing."""

from . import relay, wait_until
from .evidence import far_end_is_silent, stacks
from .guest import Guest, Runner
from .relay import Relay


class Network:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._undoing: list[tuple[Runner, str]] = []
        self._relay: Relay | None = None

    def change(self, runner: Runner, command: str, undo: str) -> None:
        runner.run(command)
        self._undoing.append((runner, undo))

    def sysctl(self, runner: Runner, **values: int) -> None:
        """Sets those of net.ipv4."""
        start = "set -e; cd /proc/sys/net/ipv4\n"
        # Each line prints its own undoing, so that the whole takes one command each way.
        lines = [f'echo "echo $(cat {n}) >{n}"; echo {v} >{n}' for n, v in values.items()]
        self._undoing.append((runner, start + runner.run(start + "\n".join(lines)).stdout))

    def relay(self, vlan: int | None = None) -> Relay:
        """Adds a subnet to port 1's cable. On a VLAN, the guest's interface is tw1.NUMBER."""
        self.change(self._guest.peer, relay.SET_UP, relay.TEAR_DOWN)
        self._relay = Relay(self._guest, vlan)
        address, name = f"{relay.GUEST}/24", f"tw1.{vlan}"
        if vlan:
            command = (
                f"ip link add link tw1 name {name} type vlan id {vlan} && "
                f"echo 1 >/proc/sys/net/ipv6/conf/{name}/disable_ipv6 && "
                f"ip address add {address} dev {name} && ip link set {name} up"
            )
            self.change(self._guest, command, f"ip link delete {name}")
        else:
            where = f"{address} dev tw1"
            self.change(self._guest, f"ip address add {where}", f"ip address delete {where}")
        return self._relay

    def restore(self) -> None:
        """Connections end first. One that lost its path would linger into later tests."""
        with self._guest.restoring() as guest:
            guest.peer.clean()
            wait_until(lambda: far_end_is_silent(guest) and not stacks(guest))
            self.close()
            for runner, command in reversed(self._undoing):
                runner.run(command)

    def close(self) -> None:
        if self._relay:
            self._relay.close()
