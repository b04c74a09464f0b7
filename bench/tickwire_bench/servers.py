# SPDX-License-Identifier: MIT
"""Redis and nginx in the guest, on tickwire beside Linux."""

import re
from collections.abc import Callable
from functools import partial

from tickwire_vm import host
from tickwire_vm.options import Options
from tickwire_vm.servers import unpacked

from .commands import STACKS, output, start, stop
from .contest import GUEST, TWO_CPUS, Contest, Rates, ahead, booted, in_turns, processors, table
from .report import Report

ROUNDS = 5
CONNECTIONS = 50
REDIS_REQUESTS = 20_000
NGINX_SECONDS = 2
FILE_BYTES = 1024
DIRECTORY = "/run/bench"
NGINX_CONF = """
daemon off;
pid nginx.pid;
error_log stderr notice;
events {{ }}
http {{
    access_log off;
    keepalive_requests 1000000;
    open_file_cache {cache};
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{ listen {port}; root .; }}
}}
"""
NOTE = (
    f"Requests a second: median (least to most) of {ROUNDS} runs taken in turns, each of a fresh "
    f"server after a warm-up, from {CONNECTIONS} connections at the far end with no pipelining. "
    f"redis-benchmark asks for a 3-byte value, and wrk for a file of {FILE_BYTES:,} bytes from one "
    "nginx worker, on tmpfs. The guest's processors are emulated, so only the ratio means anything."
)


def _found(pattern: str, text: str) -> float:
    match = re.search(pattern, text)
    if not match or re.search("Socket errors|Non-2xx", text):
        raise host.VmError(f"the client did not report a clean run: {text.strip()}")
    return float(match[1])


def _redis(contest: Contest, stack: str) -> float:
    port = contest.begin()
    command = [f"{DIRECTORY}/redis-server", "--port", port, "--protected-mode", "no", "--save", ""]
    server = start(contest.guest, [*STACKS[stack], *command], "Ready to accept")
    client = ["redis-benchmark", "-h", GUEST, "-p", port, "-c", str(CONNECTIONS), "--csv"]
    output(contest.peer, [*client, "-t", "set,get", "-n", "1000"])
    said = output(contest.peer, [*client, "-t", "get", "-n", str(REDIS_REQUESTS)])
    stop(server)
    contest.check_stack(bypass=stack == "tickwire", packets=REDIS_REQUESTS)
    return _found(r'"GET","([\d.]+)"', said)


def _nginx(contest: Contest, stack: str, cache: str) -> float:
    port = contest.begin()
    settings = NGINX_CONF.format(port=port, cache=cache)
    output(contest.guest, ["sh", "-c", f'echo "$0" >{DIRECTORY}/nginx.conf', settings])
    command = [str(unpacked("nginx")), "-e", "stderr", "-p", DIRECTORY, "-c", "nginx.conf"]
    server = start(contest.guest, [*STACKS[stack], *command], "start worker process ")
    client = ["wrk", "-t", "1", "-c", str(CONNECTIONS), f"http://{GUEST}:{port}/file", "-d"]
    output(contest.peer, [*client, "1"])
    rate = _found(r"Requests/sec: +([\d.]+)", output(contest.peer, [*client, str(NGINX_SECONDS)]))
    stop(server)
    contest.check_stack(bypass=stack == "tickwire", packets=rate * NGINX_SECONDS)
    return rate


WORK: dict[str, Callable[[Contest, str], float]] = {
    "Redis GET": _redis,
    "nginx": partial(_nginx, cache="off"),
    "nginx with open_file_cache": partial(_nginx, cache="max=16"),
}


def _measure(cpus: int) -> dict[str, Rates]:
    # One binary is both. Debian's redis-server package only adds this link, and a service.
    prepare = (
        f"mkdir {DIRECTORY} && mount -t tmpfs none {DIRECTORY} && cd {DIRECTORY} && "
        f"head -c {FILE_BYTES} /dev/urandom >file && ln -s /usr/bin/redis-check-rdb redis-server"
    )
    with booted(Options(cpus=cpus)) as contest:
        output(contest.guest, ["sh", "-c", prepare])
        return {
            f"{name}, {processors(cpus)}": in_turns(
                name, list(STACKS), ROUNDS, partial(one, contest)
            )
            for name, one in WORK.items()
        }


def run() -> Report:
    unpacked("nginx")
    judged = _measure(1)
    found = judged | _measure(2)
    return Report("Servers", f"{NOTE} {TWO_CPUS}", table(found), ahead(judged, 1.3), found)
