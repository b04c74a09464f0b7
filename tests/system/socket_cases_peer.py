# SPDX-License-Identifier: MIT
"""Far end of the socket cases. Usage: socket_cases_peer.py PEER_IP

Run it on another host's ordinary kernel stack. It prints "ready" and serves
until it is stopped. Each case opens one control connection and sends lines of
commands ("op arg...; op arg..."); each line gets one line back: the answer of
its last command, or "error: why". Sockets have names, which last as long as
the control connection. Traffic goes only to the host that asked for it, or to
a multicast group with TTL 1. There is no authentication: use a test network.
"""

import contextlib
import errno
import fcntl
import os
import resource
import select
import socket
import struct
import sys
import termios
import threading
import time
import zlib

PORT = int(os.environ.get("CASES_PORT", 17400))
PATIENCE = 25.0  # seconds for one line of commands, unless "within" says less
PERIOD = 65521


def make_table():
    x, out = 1, bytearray()
    for _ in range(PERIOD):
        x = (x * 1103515245 + 12345) & 0xFFFFFFFF
        out.append(x >> 24)
    return bytes(out)


TABLE = make_table()


def pattern(off, n):
    """Bytes off..off+n of the endless test stream; tests/guest/cases/kit.c makes the same."""
    off %= PERIOD
    return (TABLE * ((off + n) // PERIOD + 1))[off : off + n]


def exactly(s, n):
    data = b""
    while len(data) < n:
        more = s.recv(n - len(data))
        if not more:
            raise EOFError(f"end of stream after {len(data)} of {n} bytes")
        data += more
    return data


class Line:
    """Runs one line of commands. Each op_NAME method is a command."""

    def __init__(self, case):
        self.case = case
        self.deadline = time.monotonic() + PATIENCE

    def run(self, text):
        answer = "ok"
        for command in text.split(";"):
            try:
                op, *args = command.split()
                args = [int(a) if a.lstrip("-").isdigit() else a for a in args]
                answer = getattr(self, "op_" + op)(*args)
            except Exception as e:
                return f"error: {command.strip()}: {e}: {type(e).__name__}"
        return "ok" if answer is None else str(answer)

    def left(self):
        return max(self.deadline - time.monotonic(), 0.001)

    def get(self, name):
        s = self.case.sockets[name]
        s.settimeout(self.left())
        return s

    def keep(self, name, s):
        if name in self.case.sockets:  # the old one stays open, without a name
            self.case.sockets[object()] = self.case.sockets[name]
        self.case.sockets[object() if name is None else name] = s
        s.settimeout(self.left())
        if s.type == socket.SOCK_STREAM:
            s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return s

    def new(self, name, kind=socket.SOCK_STREAM, address=None):
        s = self.keep(name, socket.socket(socket.AF_INET, kind))
        s.bind((address or self.case.me, 0))
        return s

    def op_within(self, ms):
        self.deadline = time.monotonic() + ms / 1000

    def op_pause(self, ms):
        time.sleep(ms / 1000)

    def op_wait(self):
        """The answer of the oldest "bg" line."""
        thread, answer = self.case.jobs.pop(0)
        thread.join()
        return answer[0]

    def op_listen(self, name, rcvbuf=0):
        s = self.new(name)
        if rcvbuf:
            s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, rcvbuf)
        s.listen(2048)
        return s.getsockname()[1]

    def op_deadport(self, kind):
        """A port that refuses, and that nothing else can take meanwhile."""
        s = self.new(None, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM)
        if kind == "udp":
            s.connect(s.getsockname())
        return s.getsockname()[1]

    def op_deafport(self):
        """A TCP port that ignores SYNs, since its queue is full."""
        s = self.new(None)
        s.listen(0)
        self.new(None).connect(s.getsockname())
        return s.getsockname()[1]

    def op_accept(self, name, listener):
        s, address = self.get(listener).accept()
        self.keep(name, s)
        return address[1]

    def op_connect(self, name, port):
        s = self.new(name)
        try:
            s.connect((self.case.client, port))
        except ConnectionRefusedError:
            return "refused"
        return s.getsockname()[1]

    def op_send(self, name, off, n):
        self.get(name).sendall(pattern(off, n))

    def op_fill(self, name, limit):
        """Send until the receiver has taken nothing for 0.3 s; the count."""
        s, n = self.get(name), 0
        s.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 16384)
        s.settimeout(0.3)
        try:
            while n < limit:
                n += s.send(pattern(n, 8192))
        except TimeoutError:
            return n
        raise RuntimeError("the receiver never closed its window")

    def op_acked(self, name):
        """Wait until the other end has acknowledged all that was sent."""
        s = self.get(name)
        while struct.unpack("i", fcntl.ioctl(s, termios.TIOCOUTQ, bytes(4)))[0]:
            if time.monotonic() > self.deadline:
                raise TimeoutError("data not acknowledged")
            time.sleep(0.01)

    def op_sink(self, name, off, n=-1):
        """Read and check n bytes, or all: "COUNT full|eof|reset|timeout"."""
        got = 0
        while got != n:
            try:
                data = self.get(name).recv(65536 if n < 0 else min(65536, n - got))
            except ConnectionResetError:
                return f"{got} reset"
            except TimeoutError:
                return f"{got} timeout"
            if not data:
                return f"{got} eof"
            if data != pattern(off + got, len(data)):
                raise ValueError(f"wrong bytes at or after offset {off + got}")
            got += len(data)
        return f"{got} full"

    def op_say(self, name, *words):
        self.get(name).sendall("".join(f"{w}\n" for w in words).encode())

    def op_hear(self, name):
        text = b""
        while not text.endswith(b"\n"):
            text += exactly(self.get(name), 1)
        return text[:-1].decode("ascii", "replace")

    def op_fault(self, name):
        """Wait for an error on the socket and name it."""
        s, p = self.get(name), select.poll()
        p.register(s, select.POLLERR)
        p.poll(self.left() * 1000)
        return errno.errorcode.get(s.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), "none")

    def op_shut(self, name):
        self.get(name).shutdown(socket.SHUT_WR)

    def op_close(self, name):
        self.case.sockets.pop(name).close()

    def op_reset(self, name):
        self.get(name).setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.op_close(name)

    def op_call(self, port, off, n):
        """Connect under the name of the local port, and send."""
        name = self.op_connect("calling", port)
        if name == "refused":
            return name
        self.op_rename("calling", name)
        return self.op_send(name, off, n)

    def op_rename(self, old, new):
        self.case.sockets[new] = self.case.sockets.pop(old)
        return 1

    def op_drain(self, name):
        """Read what is there: "COUNT CRC open|eof"."""
        s, got = self.get(name), b""
        s.setblocking(False)
        try:
            while (data := s.recv(65536)) or s.type == socket.SOCK_DGRAM:
                got += data or b"empty"
        except BlockingIOError:
            return f"{len(got)} {zlib.crc32(got)} open"
        return f"{len(got)} {zlib.crc32(got)} eof"

    def op_hurry(self):
        """Send any ACK that is being delayed."""
        for s in self.case.sockets.values():
            if s.type == socket.SOCK_STREAM:
                s.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def op_forget(self):
        while self.case.sockets:
            self.case.sockets.popitem()[1].close()

    def op_serve(self, listener, n):
        """Hold n connections at once, echo 8 bytes on each, see each close."""
        conns = []
        for _ in range(n):
            s = self.keep(None, self.get(listener).accept()[0])
            conns.append((s, exactly(s, 8)))
        for s, data in reversed(conns):
            s.sendall(data)
        return sum(s.recv(1) == b"" for s, _ in conns)

    def op_storm(self, port, n):
        """Hold n connections at once and expect 8 bytes echoed on each."""
        conns = []
        for i in range(n):
            s = self.keep(None, socket.socket())
            s.connect((self.case.client, port))
            s.sendall(pattern(i * 8, 8))
            conns.append(s)
        return sum(exactly(s, 8) == pattern(i * 8, 8) for i, s in enumerate(conns))

    def op_udp(self, name, group=None):
        me = socket.inet_aton(self.case.me)
        s = self.new(name, socket.SOCK_DGRAM, group)
        s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        s.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, me)
        s.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 1)
        if group:
            s.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group) + me)
        return s.getsockname()[1]

    def op_sendto(self, name, port, off, n, count=1, group=None):
        """count datagrams of n bytes each, cut from the stream at off."""
        if group and socket.inet_aton(group)[0] != 239:
            raise ValueError("not a group in 239.0.0.0/8")
        for i in range(count):
            self.get(name).sendto(pattern(off + i * n, n), (group or self.case.client, port))

    def op_recvfrom(self, name, off):
        """Check one datagram: "LENGTH from PORT"."""
        data, address = self.get(name).recvfrom(65536)
        if data != pattern(off, len(data)) or address[0] != self.case.client:
            raise ValueError(f"wrong datagram of {len(data)} bytes from {address[0]}")
        return f"{len(data)} from {address[1]}"


class Case:
    def __init__(self, control):
        self.control = control
        self.me, self.client = control.getsockname()[0], control.getpeername()[0]
        self.sockets, self.jobs = {}, []

    def background(self, text):
        answer = []
        thread = threading.Thread(target=lambda: answer.append(Line(self).run(text)), daemon=True)
        self.jobs.append((thread, answer))
        thread.start()
        return "ok"

    def serve(self):
        try:
            self.control.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.control.settimeout(300)
            with self.control.makefile("rb") as lines:
                for raw in lines:
                    text = raw.decode("ascii", "replace").strip()
                    answer = (
                        self.background(text[3:])
                        if text.startswith("bg ")
                        else Line(self).run(text)
                    )
                    self.control.sendall(answer.encode("ascii", "replace")[:200] + b"\n")
        except OSError:
            pass
        finally:
            for s in [self.control, *self.sockets.values()]:
                s.close()


def main():
    if len(sys.argv) != 2:
        sys.exit("usage: socket_cases_peer.py PEER_IP")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with socket.create_server((sys.argv[1], PORT), backlog=64) as server:
        print("ready", flush=True)
        while True:
            control = server.accept()[0]
            try:
                threading.Thread(target=Case(control).serve, daemon=True).start()
            except OSError:  # reset before it was looked at
                control.close()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
