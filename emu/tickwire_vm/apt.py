# SPDX-License-Identifier: MIT
"""Debian 12's packages, fetched without root and unpacked rather than installed.

apt runs on private lists, made from the machine's own sources, so that it works whether or not
the machine has deb-src lines or has ever run `apt-get update`.
"""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import host
from .host import VmError

SUITES = ("bookworm", "bookworm-updates", "bookworm-security")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# Mirrors drop a package soon after its successor appears.
LISTS_LIFETIME = 3600


class Apt:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._options = [
            f"-oDir::Etc::SourceList={state}/sources.list",
            f"-oDir::Etc::SourceParts={state}/empty",
            f"-oDir::State::Lists={state}/lists",
            "-oDir::State::status=/dev/null",
            f"-oDir::Cache={state}/cache",
            "-oAcquire::Languages=none",
            "-oAcquire::Retries=3",
            "-oAcquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
        ]

    def _apt(self, program: str, *words: str, cwd: Path | None = None) -> str:
        return host.run([host.tool(program, "apt"), *self._options, *words], cwd=cwd)

    def update(self) -> None:
        stamp = self._state / "updated"
        if stamp.exists() and time.time() - stamp.stat().st_mtime < LISTS_LIFETIME:
            return
        host.progress("reading Debian's package lists")
        for directory in ("empty", "lists/partial", "cache/archives/partial"):
            (self._state / directory).mkdir(parents=True, exist_ok=True)
        (self._state / "sources.list").write_text(_sources())
        # The machine's hooks belong to the machine's lists.
        no_hooks = self._state / "no-hooks.conf"
        no_hooks.write_text(
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        try:
            self._apt("apt-get", "-c", str(no_hooks), "--error-on=any", "update")
        except VmError as error:
            # One bad source among good ones, such as a vendor's, does no harm.
            if not self.names("seabios"):
                raise VmError(f"{error}\ncheck the network and the machine's apt sources") from None
        else:
            stamp.touch()

    def names(self, prefix: str) -> list[str]:
        return self._apt("apt-cache", "pkgnames", prefix).split()

    def dependencies(self, package: str) -> list[str]:
        listing = self._apt("apt-cache", "depends", "--important", package)
        return re.findall(r"Depends: (\S+)", listing)

    def versions(self, package: str) -> list[str]:
        listing = self._apt("apt-cache", "madison", package)
        return re.findall(r"\| +(\S+) \|.* Packages$", listing, re.MULTILINE)

    def download(self, packages: Sequence[str], directory: Path) -> list[Path]:
        """A package is NAME or NAME=VERSION."""
        host.progress(f"downloading {', '.join(packages)}")
        self._apt("apt-get", "download", *packages, cwd=directory)
        return list(directory.glob("*.deb"))

    def unpack(self, packages: Sequence[str], root: Path) -> None:
        downloads = host.fresh_directory(self._state / "downloads")
        for archive in self.download(packages, downloads):
            host.run([host.tool("dpkg-deb", "dpkg"), "-x", archive, root])
        shutil.rmtree(downloads)

    def unpack_source(self, package: str, tree: Path) -> None:
        downloads = host.fresh_directory(self._state / "downloads")
        host.progress(f"downloading the source of {package}")
        self._apt("apt-get", "source", "--download-only", "--only-source", package, cwd=downloads)
        (description,) = downloads.glob("*.dsc")
        host.run([host.tool("dpkg-source", "dpkg-dev"), "--no-copy", "-x", description, tree])
        shutil.rmtree(downloads)


def _sources() -> str:
    query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    listing = host.run([host.tool("apt-get", "apt"), *query, "Component: main"])
    found = sorted({line for line in listing.splitlines() if line.split()[-1] in SUITES})
    if not found:
        raise VmError(
            "apt has no source for Debian 12 (bookworm), where QEMU and the guest kernels come "
            "from: use a Debian 12 machine or container"
        )
    options = f"[arch=amd64 signed-by={KEYRING}]"
    return "".join(f"{kind} {options} {at} main\n" for at in found for kind in ("deb", "deb-src"))


@contextmanager
def session() -> Iterator[Apt]:
    with host.locked("apt"):
        apt = Apt(host.cache() / "apt")
        apt.update()
        yield apt
