# SPDX-License-Identifier: MIT
"""The main job's far end: takes a connection, sends triggers, and prints the order that comes."""

import socket

ORDER = b"BUY 100 @ 42.17\n"
TRIGGER = b"\xff" * 6 + bytes.fromhex("02000a0a0064 88b5") + ORDER

connection, _ = socket.create_server(("10.10.1.101", 7000)).accept()
feed = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
connection.settimeout(0.5)
# The engine takes the connection over a little after the handshake.
while True:
    feed.sendto(TRIGGER, ("peer0", 0))
    try:
        print(connection.recv(len(ORDER)).decode(), end="", flush=True)
        break
    except TimeoutError:
        continue
connection.shutdown(socket.SHUT_WR)
connection.settimeout(None)
while connection.recv(4096):
    pass
