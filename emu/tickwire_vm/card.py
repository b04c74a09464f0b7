# SPDX-License-Identifier: MIT
"""The switches and counters of docs/emulated-card.md, through QEMU's machine protocol."""

import json
import socket
import threading
from typing import Any

from .agent import AgentGoneError
from .host import VmError
from .options import Value

DEVICES = "/machine/peripheral"
TIMEOUT = 60
TRUTH = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}


class Monitor:
    def __init__(self, channel: socket.socket) -> None:
        channel.settimeout(TIMEOUT)
        self._channel = channel
        self._answers = channel.makefile("rb")
        self._lock = threading.Lock()

    def call(self, command: str, **arguments: Value) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments})
        try:
            with self._lock:
                self._channel.sendall(request.encode(), socket.MSG_NOSIGNAL)
                for line in self._answers:
                    answer = json.loads(line)
                    if "error" in answer:
                        raise VmError(answer["error"]["desc"])
                    if "return" in answer:
                        return answer["return"]
        except ConnectionError as error:
            raise AgentGoneError("QEMU has stopped") from error
        raise AgentGoneError("QEMU has stopped")

    def close(self) -> None:
        self._answers.close()
        self._channel.close()


class Card:
    def __init__(self, monitor: Monitor, properties: dict[str, str]) -> None:
        self._monitor = monitor
        self._properties = properties
        self._id = properties["id"]

    def unplug(self) -> None:
        """Asks the guest to let go of a card in a hot-plug slot. `is_present` shows when it has."""
        self._monitor.call("device_del", id=self._id)

    def plug(self) -> None:
        """Puts a new card in its place, with every switch at its default."""
        self._monitor.call("device_add", driver="tickwire", **self._properties)

    def is_present(self) -> bool:
        devices = self._monitor.call("qom-list", path=DEVICES)
        return any(device["name"] == self._id for device in devices)

    def get(self, name: str) -> Any:
        return self._call("qom-get", name)

    def set(self, name: str, value: Value) -> None:
        """Converts `value` to the switch's type, so that text from a command line will do."""
        try:
            converted = _convert(value, like=self.get(name))
        except (KeyError, ValueError):
            raise VmError(
                f"the card's '{name}' cannot be '{value}': docs/emulated-card.md has its values"
            ) from None
        self._call("qom-set", name, value=converted)

    def _call(self, command: str, name: str, **arguments: Value) -> Any:
        try:
            path = f"{DEVICES}/{self._id}"
            return self._monitor.call(command, path=path, property=name, **arguments)
        except AgentGoneError:
            raise
        except VmError as error:
            raise VmError(
                f"the card's '{name}': {error}: docs/emulated-card.md lists switches and counters"
            ) from None


def _convert(value: Value, like: object) -> Value:
    if isinstance(like, str):
        return str(value)
    if not isinstance(value, str):
        return value
    if isinstance(like, bool):
        return TRUTH[value]
    try:
        return int(value, 0)
    except ValueError:
        return float(value)
