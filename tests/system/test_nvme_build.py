# SPDX-License-Identifier: MIT
"""Building Debian's nvme-tcp with our hooks, and each reason to skip it."""

import os
import shutil
import subprocess
import tarfile
import time

import pytest

from harness import CHECKOUT
from tickwire_vm import apt, host, initramfs, kernel, nvme_source, product
from tickwire_vm.host import VmError

SERIES = kernel.SERIES[0]
PACKAGE = f"linux-source-{SERIES}"
SKIPPED = 3


def run(*command, **environment):
    return subprocess.run(
        command,
        cwd=CHECKOUT,
        env=host.tool_environment() | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def prepare(directory, *words, **environment):
    return run("kernel/nvme-tcp/prepare", directory, *words, **environment)


def version_of(source):
    return (source / "version").read_text().strip()


@pytest.fixture
def headers():
    return kernel.fetch(SERIES) / "build"


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(nvme_source.fetch(SERIES), tmp_path / "source")


def install(source, version):
    """Returns the directory of a dpkg database in which the source package is installed."""
    archive = source.parent / f"{PACKAGE}.tar.xz"
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(source, f"{PACKAGE}/drivers/nvme/host")
    database = source.parent / "dpkg"
    (database / "info").mkdir(parents=True)
    (database / f"info/{PACKAGE}.list").write_text(f"{archive}\n")
    (database / "status").write_text(
        f"Package: {PACKAGE}\nStatus: install ok installed\nVersion: {version}\nArchitecture: all\n"
    )
    return database


@pytest.mark.parametrize("series", kernel.SERIES)
def test_make_has_built_the_module_for_the_guest(series):
    module = product.nvme_tcp(series).read_bytes()
    assert b"parm=ulp_offload:" in module
    assert f"vermagic={kernel.release(kernel.fetch(series))} ".encode() in module


def test_a_guest_has_nvme_cli_though_the_host_may_not(storage):
    said = storage.run(f"{initramfs.TOOLS}/nvme show-hostnqn")
    assert said.strip().endswith(initramfs.NVME_HOST_ID.decode())


def test_an_installed_package_and_a_fetched_one_give_the_same(tmp_path, headers, source):
    database = install(source, version_of(source))
    assert prepare(tmp_path / "a", headers, DPKG_ADMINDIR=database).returncode == 0
    assert prepare(tmp_path / "b", headers, source).returncode == 0
    a, b = ((tmp_path / name / "kernel/nvme-tcp/tcp.c").read_text() for name in "ab")
    assert a == b != (source / "tcp.c").read_text()


def test_an_installed_package_must_be_there_and_match(tmp_path, headers, source):
    cure = f"apt-get install {PACKAGE}={version_of(source)}"
    for database, reason in (
        (tmp_path, "is not installed"),
        (install(source, f"{SERIES}.1-1"), f"but the source is {SERIES}.1-1"),
    ):
        result = prepare(tmp_path / "out", headers, DPKG_ADMINDIR=database)
        assert result.returncode == SKIPPED
        assert reason in result.stderr
        assert cure in result.stderr


def test_the_headers_must_be_there_and_be_debians(tmp_path, source):
    for headers, reason in (tmp_path / "none", "linux-headers"), (tmp_path, "not of a Debian"):
        result = prepare(tmp_path / "out", headers, source)
        assert (result.returncode, reason in result.stderr) == (SKIPPED, True)


@pytest.mark.parametrize("words", [(), ("--help",), (".",), ("a", "b", "c", "d")])
def test_bad_arguments_get_the_usage(words):
    result = run("kernel/nvme-tcp/prepare", *words)
    assert (result.returncode, result.stderr.startswith("usage:")) == (2, True)


@pytest.fixture
def linux(tmp_path, headers):
    """The guest kernel's directory in a cache of the test's own, without nvme-tcp's source."""
    directory = tmp_path / f"tickwire/linux-{SERIES}"
    directory.mkdir(parents=True)
    (directory / "build").symlink_to(headers)
    shutil.copy(headers.with_name("release"), directory)
    return directory


def mismatch(source):
    (source / "version").write_text(f"{SERIES}.1-1\n")


def move_a_hook(source):
    text = (source / "tcp.c").read_text()
    (source / "tcp.c").write_text(text.replace('#include "fabrics.h"', '#include "other.h"'))


def lose_a_file(source):
    (source / "nvme.h").unlink()


def fail_to_download(source):
    shutil.rmtree(source)
    source.with_suffix(".failed").write_text("the mirror is down\n")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (mismatch, f"but the source is {SERIES}.1-1"),
        (move_a_hook, "a hook does not apply"),
        (lose_a_file, "there is no"),
        (fail_to_download, "the mirror is down"),
    ],
)
def test_make_skips_the_module_and_succeeds(tmp_path, linux, source, spoil, reason):
    spoil(source.rename(linux / "nvme-source"))
    module = tmp_path / f"build/modules/{SERIES}/nvme-tcp.ko"
    module.parent.mkdir(parents=True)
    module.with_name("tickwire.ko").touch()
    module.touch()
    os.utime(module, (1, 1))
    result = run("make", f"B={tmp_path}/build", module, XDG_CACHE_HOME=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "nvme-tcp.ko is skipped" in result.stderr
    assert reason in result.stderr
    assert not module.exists(), "a stale module would still be loaded"


class Mirror:
    """Stands in for apt."""

    def __init__(self, source):
        self.offered = [version_of(source)]
        self.up = True
        self.downloads = 0
        self._tree = source.parent / "package"
        (self._tree / "usr/src").mkdir(parents=True)
        with tarfile.open(self._tree / f"usr/src/{PACKAGE}.tar.xz", "w:xz") as tar:
            tar.add(source, f"{PACKAGE}/drivers/nvme/host")
            tar.add(source, f"{PACKAGE}/drivers/nvme/target")
        (self._tree / "DEBIAN").mkdir(0o755)
        (self._tree / "DEBIAN/control").write_text(
            f"Package: {PACKAGE}\nVersion: {version_of(source)}\nArchitecture: all\n"
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def versions(self, _):
        return self.offered

    def download(self, packages, directory):
        assert packages == [f"{PACKAGE}={self.offered[0]}"]
        self.downloads += 1
        if not self.up:
            raise VmError("the mirror is down")
        host.run(["dpkg-deb", "--build", self._tree, directory / "source.deb"])
        return [directory / "source.deb"]


@pytest.fixture
def mirror(tmp_path, linux, source, monkeypatch):
    mirror = Mirror(source)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(apt, "session", lambda: mirror)
    return mirror


def test_a_failed_download_is_tried_again_but_not_at_once(mirror, linux):
    mirror.up = False
    for _ in range(2):
        with pytest.raises(VmError, match=r"the mirror is down\n.*delete .*nvme-source\.failed"):
            nvme_source.fetch(SERIES)
        mirror.up = True
    assert mirror.downloads == 1

    long_ago = time.time() - nvme_source.RETRY_MINUTES * 60 - 1
    os.utime(linux / "nvme-source.failed", (long_ago, long_ago))
    for _ in range(2):
        kept = nvme_source.fetch(SERIES)
    assert mirror.downloads == 2
    assert {path.name for path in kept.iterdir()} == {*nvme_source.FILES, "version"}
    assert list(linux.glob("nvme-source*")) == [kept]


def test_no_other_version_is_downloaded(mirror):
    mirror.offered = [f"{SERIES}.999-1"]
    with pytest.raises(VmError, match=f"apt does not offer {PACKAGE}"):
        nvme_source.fetch(SERIES)
    assert mirror.downloads == 0
