# SPDX-License-Identifier: MIT
"""Debian's servers, and nvme-cli. They are unpacked in the cache: installing starts services."""

from pathlib import Path

from . import apt, host

# By package. mk/deps.list has the libraries that they need.
PROGRAMS = {
    "nginx": "usr/sbin/nginx",
    "memcached": "usr/bin/memcached",
    "nvme-cli": "usr/sbin/nvme",
}


def unpacked(package: str) -> Path:
    """Returns the path of the package's program."""
    directory = host.cache() / f"server-{package}"
    if not directory.exists():
        with host.locked(directory.name):
            if not directory.exists():
                partial = host.fresh_directory(directory.with_suffix(".new"))
                with apt.session() as debian:
                    debian.unpack([package], partial)
                partial.rename(directory)
    return directory / PROGRAMS[package]
