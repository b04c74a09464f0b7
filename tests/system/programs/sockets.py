# SPDX-License-Identifier: MIT
"""Holds sockets for tests/system/test_stat_reasons.py. Each argument is a call that makes one."""

import socket
import sys

kept = []


def make(kind, bind, connect, options):
    family = socket.AF_INET6 if ":" in (bind or connect or [""])[0] else socket.AF_INET
    kept.append(sock := socket.socket(family, kind))
    for option in options:
        sock.setsockopt(*option)
    if bind:
        sock.bind(bind)
    if connect:
        sock.setblocking(False)
        sock.connect_ex(connect)
    elif bind and kind == socket.SOCK_STREAM:
        sock.listen()
    return sock.fileno()


def tcp(bind=None, connect=None, options=()):
    return make(socket.SOCK_STREAM, bind, connect, options)


def udp(bind=None, connect=None, options=()):
    return make(socket.SOCK_DGRAM, bind, connect, options)


print(*(eval(call) for call in sys.argv[1:]), flush=True)
sys.stdin.read()
