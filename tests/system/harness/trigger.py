# SPDX-License-Identifier: MIT
"""Fires the card's `trigger` logic, and checks what it has sent."""

from . import wait_until
from .traffic import pattern
from .wire import Sender

RECORD = 16


class Trigger:
    """Sends numbered triggers. A full window refuses one, so the card says how many counted."""

    def __init__(self, guest):
        self._card = guest.card
        self._sender = Sender(guest, 0)
        self._start = {name: guest.card.get(f"trigger-{name}") for name in ("fired", "refused")}
        self.sent = 0

    @property
    def fired(self):
        return self._card.get("trigger-fired") - self._start["fired"]

    @property
    def refused(self):
        return self._card.get("trigger-refused") - self._start["refused"]

    def send(self):
        self.sent += 1
        payload = b"ORDER %010d" % self.sent
        self._sender.broadcast(payload)
        return payload

    def settle(self):
        """For a cable that loses nothing."""
        wait_until(lambda: self.fired + self.refused == self.sent)

    def fire(self):
        """Repeats until the logic has sent one, and returns that payload."""

        def attempt():
            before, payload = self.fired, self.send()
            self.settle()
            return self.fired > before and payload

        return wait_until(attempt)


def check_stream(data, software_records, hardware_records):
    """Each record is the program's next, or else an order with a higher number than the last."""
    assert len(data) == (software_records + hardware_records) * RECORD
    software, orders = 0, []
    for start in range(0, len(data), RECORD):
        record = data[start : start + RECORD]
        if record == pattern(software * RECORD, RECORD):
            software += 1
        else:
            assert record.startswith(b"ORDER "), f"at offset {start}"
            orders.append(int(record[6:]))
    assert software == software_records
    assert orders == sorted(set(orders))
