# SPDX-License-Identifier: MIT
"""nginx, Redis and memcached, unmodified, under `tickwire run`. docs/programs.md has the list."""

import http.client
import http.server
import itertools
import os
import signal
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import scaled, wait_until
from harness.evidence import LinuxWatch, stacks, wait_for_linux_port, wait_for_port
from harness.traffic import (
    GUEST,
    PEER,
    TWO_MACHINES,
    datagram_socket,
    dial,
    listen,
    pattern,
    receive,
)
from tickwire_vm.servers import unpacked

pytestmark = pytest.mark.machines(*scaled(["6.12"], TWO_MACHINES))

FILE_BYTES = scaled(1_000_000, 20_000_000)
NGINX_CONF = """
daemon off;
user nobody nogroup;
worker_processes 2;
pid nginx.pid;
error_log stderr warn;
events {{ }}
http {{
    access_log off;
    sendfile on;
    tcp_nopush on;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen {port} {listen};
        root .;
        add_header Worker $pid;
        add_header Generation {generation};
        location /proxy/ {{ proxy_pass http://{upstream}; }}
    }}
}}
"""


class Nginx:
    def __init__(self, guest, listen="", upstream=f"{PEER}:1"):
        self.guest, self.port = guest, guest.unused_port()
        self.settings = {"port": self.port, "listen": listen, "upstream": upstream}
        self.directory = guest.run("mktemp -d").stdout.strip()
        guest.run(
            "chmod 755 . && cat >large && head -c 20000 large >small",
            pattern(0, FILE_BYTES),
            cwd=self.directory,
        )
        self.configure(0)
        options = ["-e", "stderr", "-p", self.directory, "-c", "nginx.conf"]
        self.master = guest.spawn(["tickwire", "run", unpacked("nginx"), *options])
        wait_until(lambda: len(self.workers()) == 2)

    def configure(self, generation):
        text = NGINX_CONF.format(generation=generation, **self.settings)
        self.guest.run("cat >nginx.conf", text, cwd=self.directory)

    def workers(self):
        pid = self.master.pid
        return set(self.guest.run(f"cat /proc/{pid}/task/{pid}/children").stdout.split())

    def own_rings(self):
        """Of the stacks that read no other."""
        return {
            ring["ring"]
            for stack in stacks(self.guest)
            for ring in stack["rings"]
            if stack["pid"] == self.master.pid
            and ring["interface"] == "tw1"
            and not ring["fallback"]
        }

    def signal(self, name):
        self.guest.run(f"kill -{name} {self.master.pid};")

    def connect(self):
        connection = http.client.HTTPConnection(GUEST, self.port)
        connection.sock = dial(self.guest, self.port)
        return closing(connection)

    def quit(self):
        self.signal("QUIT")
        assert (self.master.wait(), self.master.stderr) == (0, "")


def fetch(connection, path, wanted, body=None, **headers):
    connection.request("POST" if body else "GET", path, body, headers)
    response = connection.getresponse()
    intact = response.read() == wanted
    assert (response.status, intact) == (206 if "Range" in headers else 200, True)
    return response.headers


@pytest.mark.parametrize("listen", ["", "reuseport deferred"])
def test_nginx_sends_files_from_both_workers(guest, listen):
    linux, nginx = LinuxWatch(guest), Nginx(guest, listen)
    if listen:
        wait_until(lambda: len(nginx.own_rings()) == 2)
    with nginx.connect() as connection:
        fetch(connection, "/large", pattern(0, FILE_BYTES))
        fetch(connection, "/large", pattern(70_001, 99_999), Range="bytes=70001-169999")

    def visit(_):
        with nginx.connect() as connection:
            return fetch(connection, "/small", pattern(0, 20_000))["Worker"]

    workers, seen = nginx.workers(), set()
    with ThreadPoolExecutor(8) as pool:
        wait_until(lambda: seen.update(pool.map(visit, range(16))) or seen == workers)
    nginx.quit()
    assert linux.moved() == {}


class Reverser(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(body[::-1])


def test_nginx_proxies_after_dropping_privilege(guest):
    linux, upstream = LinuxWatch(guest), listen(guest)
    nginx = Nginx(guest, upstream="{}:{}".format(*upstream.getsockname()))
    for worker in nginx.workers():
        wait_until(lambda pid=worker: "Uid:\t65534" in guest.run(f"cat /proc/{pid}/status").stdout)

    def answer():
        sock, address = upstream.accept()
        with sock:
            Reverser(sock, address, None)

    with nginx.connect() as connection, ThreadPoolExecutor(1) as pool:
        # nginx keeps the largest in a file, and sends it on with sendfile().
        for length in [1, 1460, 5000, 300_000] * scaled(1, 50):
            answered, body = pool.submit(answer), pattern(length, length)
            fetch(connection, "/proxy/", body[::-1], body)
            answered.result()
    nginx.signal("QUIT")
    assert nginx.master.wait() == 0
    assert all("is buffered to a temporary" in line for line in nginx.master.stderr.splitlines())
    assert linux.moved() == {}


@pytest.mark.parametrize("listen", ["", "reuseport"])
def test_nginx_reloads_under_load(guest, listen):
    linux, nginx = LinuxWatch(guest), Nginx(guest, listen)
    if listen:
        wait_until(lambda: len(nginx.own_rings()) == 2)
    generations, stop = set(), threading.Event()

    def load():
        while not stop.is_set():
            with nginx.connect() as connection:
                headers = fetch(connection, "/small", pattern(0, 20_000), Connection="close")
                generations.add(int(headers["Generation"]))

    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(load) for _ in range(3)]

        def served(generation):
            return generation in generations or any(client.done() for client in clients)

        try:
            wait_until(lambda: served(0))
            for generation in range(1, scaled(3, 20)):
                old = nginx.workers()
                nginx.configure(generation)
                nginx.signal("HUP")
                wait_until(
                    lambda new=generation, old=old: served(new) and not old & nginx.workers()
                )
        finally:
            stop.set()
        for client in clients:
            client.result()
    assert len(nginx.own_rings()) == (2 if listen else 0)
    nginx.quit()
    assert linux.carried() == {}


class Redis:
    """A client."""

    def __init__(self, guest, port):
        self.sock = dial(guest, port)
        self.replies = self.sock.makefile("rb")

    def send(self, *words):
        words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        parts = [b"$%d\r\n%s\r\n" % (len(word), word) for word in words]
        self.sock.sendall(b"*%d\r\n" % len(words) + b"".join(parts))

    def reply(self):
        line = self.replies.readline()
        assert line[:1] in (b"+", b":", b"$"), line
        return self.replies.read(int(line[1:]) + 2)[:-2] if line[:1] == b"$" else line[1:-2]

    def ask(self, *words):
        self.send(*words)
        return self.reply()


def start_redis(guest, directory, port):
    server = guest.spawn(["tickwire", "run", f"{directory}/redis-server", "--port", port,
                          "--dir", directory, "--save", "", "--protected-mode", "no"])  # fmt: skip
    server.expect("Ready to accept connections")
    return server, Redis(guest, port)


def test_redis_serves_during_bgsave_and_restarts_from_it(guest):
    linux, port = LinuxWatch(guest), guest.unused_port()
    directory = guest.run("mktemp -d").stdout.strip()
    # One binary is both. Debian's redis-server package only adds this link, and a service.
    guest.run(f"ln -s /usr/bin/redis-check-rdb {directory}/redis-server")
    server, redis = start_redis(guest, directory, port)
    values = {i: pattern(i, i * 37 % 3000) for i in range(scaled(100, 2000))}
    values["large"] = pattern(9, 300_000)
    for key, value in values.items():
        redis.send("SET", key, value)
    assert [redis.reply() for _ in values] == [b"OK"] * len(values)

    redis.ask("CONFIG", "SET", "rdb-key-save-delay", 5000)
    assert redis.ask("BGSAVE") == b"Background saving started"
    for count in itertools.count(1):
        newcomer = Redis(guest, port)
        assert newcomer.ask("INCR", "later") == b"%d" % count
        newcomer.sock.close()
        if b"rdb_bgsave_in_progress:0" in redis.ask("INFO", "persistence"):
            break
    assert count > 1
    server.expect("Background saving terminated with success")
    assert all(redis.ask("GET", key) == value for key, value in values.items())

    guest.peer.run(f"redis-benchmark -h {GUEST} -p {port} -c 20 -n {scaled(500, 50_000)} INCR n")
    assert int(redis.ask("GET", "n")) == scaled(500, 50_000)
    redis.send("SHUTDOWN", "NOSAVE")
    assert (redis.replies.read(), server.wait()) == (b"", 0)

    _, redis = start_redis(guest, directory, port)
    assert int(redis.ask("DBSIZE")) == len(values)
    assert all(redis.ask("GET", key) == value for key, value in values.items())
    assert linux.moved() == {}


def test_redis_benchmark_as_a_client(guest, tmp_path):
    linux, port, count = LinuxWatch(guest), guest.unused_port(), scaled(500, 50_000)
    os.symlink("/usr/bin/redis-check-rdb", tmp_path / "redis-server")
    server = guest.peer.spawn(
        f"{tmp_path}/redis-server --port {port} --protected-mode no --save ''"
    )
    wait_for_linux_port(guest.peer, "tcp", port)
    where = f"-h {PEER} -p {port}"
    guest.run(f"tickwire run redis-benchmark {where} -c 20 -n {count} APPEND text abc")
    assert guest.peer.run(f"redis-cli {where} GET text").stdout == "abc" * count + "\n"
    server.signal(signal.SIGTERM)
    assert linux.moved() == {}


def memcached_item(key, value):
    return b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)


def test_memcached_over_tcp_and_udp(guest):
    linux, port = LinuxWatch(guest), guest.unused_port()
    options = ["-u", "nobody", "-t", 2, "-p", port, "-U", port]
    server = guest.spawn(["tickwire", "run", unpacked("memcached"), *options])
    wait_for_port(guest, port)
    values = {b"key%d" % size: pattern(size, size) for size in (1, 1000, 1400, 9000, 200_000)}

    def store_and_get(key):
        with dial(guest, port) as sock:
            sock.sendall(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(values[key]), values[key]))
            assert receive(sock, 8) == b"STORED\r\n"
            sock.sendall(b"get %s\r\nquit\r\n" % key)
            return receive(sock) == memcached_item(key, values[key])

    with ThreadPoolExecutor(len(values)) as pool:
        assert all(pool.map(store_and_get, [*values] * scaled(2, 200)))

    udp, frame = datagram_socket(guest), struct.Struct("!4H")
    for request, key in enumerate([*values][:-1] * scaled(5, 500)):
        udp.sendto(frame.pack(request, 0, 1, 0) + b"get %s\r\n" % key, (GUEST, port))
        pieces, total = {}, None
        while len(pieces) != total:
            datagram = udp.recv(2000)
            answers, index, total, _ = frame.unpack_from(datagram)
            assert answers == request
            pieces[index] = datagram[frame.size :]
        assert b"".join(pieces[i] for i in range(total)) == memcached_item(key, values[key])
    server.signal(signal.SIGTERM)
    assert (server.wait(), server.stderr) == (0, "")
    assert linux.carried() == {}
