# SPDX-License-Identifier: MIT
"""The Debian packages, judged by lintian, DKMS, dpkg and udev. Only guests install them."""

import shutil
import tarfile

import pytest

from harness import BUILD, CHECKOUT, wait_until
from harness.evidence import stacks
from harness.installing import check_main_job, make, output_of, soak_only
from tickwire_vm import apt, host, kernel, nvme_source, product

pytestmark = [soak_only, pytest.mark.xdist_group("packages")]

# An emulated processor takes many times as long as the host's to compile the module.
SLOW = 3 * 3600
# depmod would read all 4,000 modules, so the guest keeps those that matter here.
THIN_MODULE_TREE = """
cd /lib/modules/$(uname -r) && mkdir thin
modprobe --show-depends -a "$@" | sed -n 's|^insmod .*-amd64/\\(kernel/[^ ]*\\).*|\\1|p' |
    sort -u | xargs cp --parents -t thin
rm kernel && mv thin/kernel . && rmdir thin && depmod
"""
# Both make DKMS's thousands of short commands cheaper to emulate.
DPKG = "setarch -R env LC_ALL=C dpkg"
TRACES = (
    "find /etc /lib/modules/ /lib/udev /usr/bin /usr/include /usr/lib /usr/libexec /usr/share "
    "/usr/share/doc /usr/share/man/man1 /usr/share/bash-completion /usr/src /var/lib/dkms "
    "/var/lib/dpkg/info -maxdepth 1; find /lib/modules/ /lib/udev /var/lib/dkms"
)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    make("deb")
    return shutil.copytree(BUILD / "deb", tmp_path_factory.mktemp("packages") / "deb")


def test_lintian_finds_no_error(packages):
    (changes,) = packages.glob("*.changes")
    output_of("lintian", "--fail-on", "error", changes)
    assert len(list(packages.glob("*.deb"))) == 7


def built_by_the_hosts_dkms(packages, series, directory):
    """In a tree of its own, and never installed."""
    (package,) = packages.glob("tickwire-dkms_*.deb")
    output_of("dpkg-deb", "-x", package, directory)
    linux, state = kernel.fetch(series), directory / "dkms"
    state.mkdir()
    output_of(
        *(host.tool("dkms", "dkms"), "build", f"tickwire/{product.version()}", "-j", "1"),
        *("-k", kernel.release(linux), "--kernelsourcedir", linux / "build"),
        *("--dkmstree", state, "--sourcetree", directory / "usr/src"),
    )
    (log,) = state.glob("tickwire/[0-9]*/*/x86_64/log/make.log")
    assert "warning:" not in log.read_text()
    (module,) = log.parent.parent.glob("module/tickwire.ko*")
    if module.suffix == ".xz":
        output_of("unxz", module)
    return module.with_name("tickwire.ko")


def source_package(series, directory):
    """linux-source, cut down to the files that are wanted of it."""
    name, source = f"linux-source-{series}", nvme_source.fetch(series)
    for part in "DEBIAN", "usr/src":
        (directory / part).mkdir(parents=True)
    (directory / "DEBIAN/control").write_text(
        f"Package: {name}\nVersion: {(source / 'version').read_text()}Architecture: all\n"
        "Maintainer: none\nDescription: three files\n"
    )
    with tarfile.open(directory / f"usr/src/{name}.tar.xz", "w:xz") as tar:
        tar.add(source, f"{name}/drivers/nvme/host")
    output_of("dpkg-deb", "--build", directory)
    return f"{directory}.deb"


def start_udev(guest):
    with apt.session() as debian:
        debian.unpack(["udev"], udev := guest.shared / "udev")
    guest.run(f"cp {udev}/bin/udevadm /usr/bin && ln -sf udevadm /usr/bin/systemd-udevd")
    guest.run(f"install -D -t /run/udev/rules.d {udev}/lib/udev/rules.d/80-drivers.rules")
    guest.spawn("exec systemd-udevd")
    wait_until(lambda: guest.run("udevadm control --ping", check=False).returncode == 0)


def hand_over(guest, driver, nvme_tcp):
    prepare = "kernel/nvme-tcp/prepare out $kernel_source_dir"
    for name, command in (
        ("tickwire", f"cp {shutil.copy(driver, guest.shared)} kernel"),
        (
            "tickwire-nvme-tcp",
            f"{prepare} && cp {shutil.copy(nvme_tcp, guest.shared)} out/kernel/nvme-tcp",
        ),
    ):
        guest.run(f"cat >/etc/dkms/{name}.conf", f'MAKE[0]="{command}"\nCLEAN=true\n')


def traces(guest):
    names = guest.run(TRACES, check=False, timeout=SLOW).stdout.splitlines()
    ours = "tickwire", "exasock", "exanic", "/updates"
    return {name for name in names if any(word in name for word in ours)}


@pytest.mark.parametrize("compiler", ["host", "guest"])
@pytest.mark.parametrize("series", kernel.SERIES)
def test_install_use_and_remove(boot, packages, tmp_path, series, compiler):
    """With "host", the guest's DKMS copies the modules in place of compiling them."""
    driver = compiler == "host" and built_by_the_hosts_dkms(packages, series, tmp_path)
    ours = product.module(series), product.nvme_tcp(series)
    needs = output_of(host.tool("modinfo", "kmod"), "-F", "depends", *ours).replace(",", " ")
    source = source_package(series, tmp_path / "source")
    guest = boot(kernel=series, driver=False, memory=2048, slub_debug=False)
    guest.run(["mount", "-t", "tmpfs", "none", CHECKOUT])
    guest.run(["sh", "-ec", THIN_MODULE_TREE, "sh", "nvme-tcp", *needs.split()])
    guest.run("rm -f /var/lib/man-db/auto-update")
    start_udev(guest)
    before = traces(guest)
    if driver:
        hand_over(guest, driver, product.nvme_tcp(series))

    said = guest.run(f"{DPKG} --install {packages}/*.deb", timeout=SLOW).stderr
    assert f"apt-get install linux-source-{series}=" in said
    assert "keeps its stock nvme-tcp" in said
    assert "/updates/dkms/" in guest.run("modinfo -n tickwire").stdout

    guest.run("udevadm control --reload && udevadm trigger --action=add --subsystem-match=pci")
    node = "stat -c %G:%a /dev/tickwire"
    wait_until(lambda: guest.run(node, check=False).stdout == "tickwire:660\n")
    guest.load_driver()
    example = "/usr/share/doc/tickwire/examples/ate-connect.c"
    guest.run(f"cc -o /usr/local/bin/program {example}", timeout=SLOW)
    assert guest.run("command -v tickwire").stdout == "/usr/bin/tickwire\n"
    check_main_job(guest, "/usr/local/bin/program")
    for groups, may in ("--clear-groups", False), ("--groups tickwire", True):
        user = f"setpriv --reuid nobody --regid nogroup {groups}"
        opened = guest.run(f"{user} sh -c ': <>/dev/tickwire'", check=False, cwd="/")
        assert (opened.returncode == 0) == may
    assert guest.run("tickwire-vm --version").stdout.split()[-1] == product.version()

    assert "stock" not in guest.run(f"{DPKG} --install {source}", timeout=SLOW).stderr
    guest.run("modprobe nvme-tcp ulp_offload=1")
    assert guest.run("cat /sys/module/nvme_tcp/parameters/ulp_offload").stdout in ("Y\n", "1\n")

    wait_until(lambda: not stacks(guest))
    wait_until(lambda: guest.run("rmmod tickwire", check=False).returncode == 0)
    names = [path.name.split("_")[0] for path in packages.glob("*.deb")]
    guest.run([*DPKG.split(), "--purge", *names], timeout=SLOW)
    guest.run("rm -f /etc/dkms/tickwire*.conf")
    assert traces(guest) == before
    assert guest.run("getent group tickwire", check=False).returncode == 2
    assert "/kernel/drivers/nvme/" in guest.run("modinfo -n nvme-tcp").stdout
