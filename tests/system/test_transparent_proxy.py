# SPDX-License-Identifier: MIT
"""examples/proxies/transparent-proxy.c, on a router between two Linux hosts."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import scaled
from harness.evidence import LinuxWatch
from harness.packets import ACK, RST, SYN, segment_in
from harness.proxies import Nginx, Wrk, check_curl, reset, start, stop, text
from harness.traffic import expect, receive, send, waiting
from tickwire_vm.far_end import CABLES

EVERY_PROTOCOL = 3


def capture(peer, interface):
    sock = peer.socket(socket.AF_PACKET, socket.SOCK_RAW)
    sock.bind((interface, EVERY_PROTOCOL))
    return sock


def segments(sock, *kinds):
    """Of those captured since the last call, the different ones with any of these flags."""
    seen = filter(None, map(segment_in, waiting(sock)))
    wanted = (s for s in seen if any(s.flags & kind for kind in kinds))
    return list(dict.fromkeys((s.source, s.flags, s.seq, s.ack) for s in wanted))


def check_handshakes(clients, servers, address):
    cables = [capture(clients, "peer0"), capture(servers, "peer1")]
    with pytest.raises(ConnectionRefusedError):
        clients.socket().connect(address)
    near, far = (segments(cable, SYN, RST) for cable in cables)
    assert near == far
    assert [flags for _, flags, *_ in near] == [SYN, RST | ACK]

    with servers.socket() as listener, clients.socket() as client:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()
        client.connect(address)
        server, source = listener.accept()
        assert source == client.getsockname()
        near, far = (segments(cable, SYN) for cable in cables)
        assert near == far
        assert [flags for _, flags, *_ in near] == [SYN, SYN | ACK]

        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (send(client, 0, 100_000), client.shutdown(socket.SHUT_WR)))
            expect(server, 0, 100_000)
        assert receive(server) == b""
        server.sendall(b"still open")
        assert receive(client, 10) == b"still open"
        reset(server)
        with pytest.raises(ConnectionResetError):
            client.recv(1)
    for cable in cables:
        cable.close()


def resent_during_downloads(guest, nginx):
    """Returns the server's own count, once the cable has struck often enough to tell."""
    clients, servers = guest.peers
    before, lost = servers.snmp()["Tcp"]["RetransSegs"], guest.card.get("cable-lost")
    for _ in range(scaled(2, 30)):
        check_curl(clients, nginx.address)
    assert guest.card.get("cable-lost") - lost >= 10
    return servers.snmp()["Tcp"]["RetransSegs"] - before


@pytest.mark.machines("6.1")
def test_on_the_card_it_is_unseen_and_spares_the_server_a_lossy_cable(boot, machine, tmp_path):
    guest = boot(split_peers=True, fault_port=0, logic=None)
    clients, servers = guest.peers
    address = CABLES[1].address, 80
    linux, forwarded = LinuxWatch(guest), guest.snmp()["Ip"]["ForwDatagrams"]
    proxy = start(guest, "transparent-proxy", "--server", text(address))
    check_handshakes(clients, servers, address)

    nginx = Nginx(servers, address, tmp_path)
    guest.card.set("loss", 0.03)
    with_proxy = resent_during_downloads(guest, nginx)
    wrk = Wrk(clients, address, nginx.directory / "small", 8)
    nginx.wait_for_more(requests := scaled(200, 20_000))
    result = wrk.finish()
    assert (result["wrong"], result["failed"]) == (0, 0)
    assert result["intact"] >= requests - 8
    assert set(nginx.clients()) == {CABLES[0].address}
    assert guest.snmp()["Ip"]["ForwDatagrams"] == forwarded
    assert linux.moved() == {}

    # Other ports are still Linux's to forward.
    with pytest.raises(ConnectionRefusedError):
        clients.socket().connect((address[0], 81))
    stop(proxy)
    without = resent_during_downloads(guest, nginx)
    print(f"the server resent {with_proxy} segments with the proxy, and {without} without")
    assert with_proxy < without


def test_it_runs_between_two_taps(namespace, tmp_path):
    namespace.add_tap("near", "10.20.0.1")
    address, far = ("10.21.0.1", 80), namespace.nest()
    taps = "--tap", "near=10.20.0.2", "--tap", "far=10.21.0.2/16"
    proxy = start(namespace, "transparent-proxy", "--server", text(address), *taps)
    namespace.run(f"ip link set far netns {far.pid} && ip route add {address[0]} via 10.20.0.2")
    far.run(
        f"ip address add {address[0]}/16 dev far && ip link set far up && "
        "ip route add default via 10.21.0.2"
    )
    with pytest.raises(ConnectionRefusedError):
        namespace.socket().connect(address)

    nginx = Nginx(far, address, tmp_path)
    wrk = Wrk(namespace, address, nginx.directory / "small", 8, "-H", "Connection: close")
    check_curl(namespace, address)
    nginx.wait_for_more(scaled(500, 50_000))
    result = wrk.finish()
    assert (result["wrong"], result["failed"], result["intact"] > 400) == (0, 0, True)
    assert set(nginx.clients()) == {"10.20.0.1"}
    stop(proxy)
