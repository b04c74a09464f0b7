# SPDX-License-Identifier: MIT
"""The guest's side, as shell scripts. A guest takes long to start a program, so they start few."""

import re

from .target import Target

PARAMETER = "/sys/module/nvme_tcp/parameters/ulp_offload"
PORT = "tw1"
COUNTERS = f"ethtool -S {PORT}"
DIGESTS = "--hdr-digest --data-digest"


def set_flag(on: bool) -> str:
    return f"ethtool --set-priv-flags {PORT} ulp-ddp-offload {'on' if on else 'off'}"


def connect(target: Target, options: str, *, attached: bool) -> str:
    """Prints the path of the disk. Only an attached queue can be offloaded."""
    return f"""set -e
[ -d /sys/module/nvme_tcp ] || modprobe nvme-tcp
echo {attached:d} >{PARAMETER}
nvme connect -t tcp -a {target.address} -s {target.port} -n {target.name} {options} >&2
for controller in /sys/class/nvme/nvme*; do
    read -r name <$controller/subsysnqn
    [ $name != {target.name} ] || number=${{controller##*nvme}}
done
# This node appears once Linux has read the partition table.
until [ -e /dev/ng${{number}}n1 ]; do sleep 0.05; done
echo /dev/nvme${{number}}n1
"""


def disconnect(target: Target) -> str:
    return f"nvme disconnect -n {target.name} && echo 0 >{PARAMETER}"


def counters(text: str) -> dict[str, int]:
    """The receive offload's, without their prefix, from the output of COUNTERS."""
    return {name: int(value) for name, value in re.findall(r"rx_nvme_tcp_(\w+): (\d+)", text)}
