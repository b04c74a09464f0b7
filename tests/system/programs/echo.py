# SPDX-License-Identifier: MIT
"""An asyncio program. tests/system/test_runtimes.py describes what it does."""

import asyncio
import socket
import sys


async def echo(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
        await writer.drain()
    writer.close()


class DatagramEcho(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, source):
        self.transport.sendto(data, source)


async def main(port, peer, peer_port, path, group, interface):
    loop = asyncio.get_running_loop()
    server = await asyncio.start_server(echo, port=port)
    udp, _ = await loop.create_datagram_endpoint(DatagramEcho, ("0.0.0.0", port))
    membership = socket.inet_aton(group) + socket.inet_aton(interface)
    udp.get_extra_info("socket").setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)

    reader, writer = await asyncio.open_connection(peer, peer_port)
    # The child closes every descriptor between vfork() and exec().
    await (await asyncio.create_subprocess_exec("true")).wait()
    with open(path, "rb") as file:
        await loop.sendfile(writer.transport, file, fallback=False)
    await echo(reader, writer)
    await server.serve_forever()


asyncio.run(main(*sys.argv[1:]))
