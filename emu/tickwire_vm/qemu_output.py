# SPDX-License-Identifier: MIT
"""What QEMU's process prints: its own messages, the card's reports, and the logic's printf."""

import re
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

LINES_KEPT = 200
# QEMU begins a complaint about the card with all of its options, which the user never typed.
CARD_OPTIONS = re.compile(r"^-device tickwire,.*?: ")


class QemuOutput:
    """Gives `listener` the lines of the card and its logic. `unshown` keeps the latest others."""

    def __init__(
        self, channel: socket.socket, program: str, listener: Callable[[str], None] | None
    ) -> None:
        self.unshown: deque[str] = deque(maxlen=LINES_KEPT)
        self._own_prefix = f"{program}: "
        self._listener = listener
        self._reader = threading.Thread(target=self._read, args=(channel,), daemon=True)
        self._reader.start()

    def wait_closed(self, timeout: float) -> None:
        self._reader.join(timeout)

    def _read(self, channel: socket.socket) -> None:
        with channel, suppress(OSError), channel.makefile(errors="replace") as stream:
            for line in map(str.rstrip, stream):
                if self._listener and not line.startswith(self._own_prefix):
                    self._listener(line)
                else:
                    self.unshown.append(CARD_OPTIONS.sub("", line.removeprefix(self._own_prefix)))
