# SPDX-License-Identifier: MIT
"""What `make install` leaves, from the side of a user who has no checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT
from harness.installing import make, output_of, soak_only
from harness.proxies import TAP, TAP_LINUX, TAP_OURS
from harness.traffic import check_echo
from tickwire_vm import host, product

HEADER = (CHECKOUT / "include/tickwire/tickwire.h").read_text()
FUNCTIONS = set(re.findall(r"^\w.*?\b(tickwire_\w+)\(", HEADER, re.MULTILINE))


def install(*variables):
    make("install", *variables)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    install(f"PREFIX={directory}")
    return directory


def flags(prefix, *options, package="tickwire"):
    environment = {**os.environ, "PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")}
    return output_of("pkg-config", *options, package, env=environment).split()


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_the_first_example_builds_with_pkg_config_and_runs(prefix, namespace, tmp_path, static):
    program, source = tmp_path / "echo", CHECKOUT / "examples/native-echo.c"
    options = flags(prefix, "--cflags", "--libs", *["--static"] * static)
    assert f"-I{prefix}/include" in options
    output_of("cc", "-Wall", "-Werror", *["-static"] * static, "-o", program, source, *options)
    assert ("[libtickwire.so.1]" in output_of("readelf", "--dynamic", program)) != static

    namespace.add_tap(TAP, TAP_LINUX)
    environment = {} if static else {"LD_LIBRARY_PATH": str(prefix / "lib")}
    echo = namespace.spawn([program, "--tap", TAP, f"{TAP_OURS}:7"], env=environment)
    echo.expect("^listening on ", stderr=True)
    (sock := namespace.socket()).connect((TAP_OURS, 7))
    check_echo(sock, 0, 100_000)


def test_the_manuals_example_runs_as_written(namespace, tmp_path):
    page = (CHECKOUT / "docs/native.md").read_text()
    source, commands = re.findall(r"^```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (tmp_path / "echo.c").write_text(source)
    (tmp_path / "build").symlink_to(CHECKOUT / "build")
    assert output_of("sh", "-ec", commands, cwd=tmp_path, timeout=60) == "hello\n"


@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_the_header_stands_alone_in_strict_c_and_cpp(prefix, tmp_path, compiler):
    source = "#include <tickwire/tickwire.h>\nint main(void) { return !tickwire_error(); }\n"
    strict = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror"]
    options = flags(prefix, "--cflags", "--libs")
    output_of(*compiler.split(), *strict, "-o", tmp_path / "a", "-", *options, input=source)


def test_the_libraries_show_the_headers_functions_and_nothing_else(prefix):
    def names(*arguments):
        listing = output_of("nm", "--defined-only", "--format=just-symbols", *arguments)
        return set(listing.split())

    assert {"tickwire_error", "tickwire_poll", "tickwire_send_datagrams"} < FUNCTIONS
    exported = names("--dynamic", prefix / "lib/libtickwire.so") - {"TICKWIRE_1"}
    assert exported == {f"{name}@@TICKWIRE_1" for name in FUNCTIONS}
    assert names("--extern-only", prefix / "lib/libtickwire.a") == FUNCTIONS


def test_a_staged_install_names_the_final_place(tmp_path):
    install(f"DESTDIR={tmp_path}", "PREFIX=/opt/tickwire")
    staged = tmp_path / "opt/tickwire"
    assert flags(staged, "--libs") == ["-L/opt/tickwire/lib", "-ltickwire"]
    assert os.readlink(staged / "lib/libtickwire.so") == "libtickwire.so.1"
    setting = (staged / "lib/modprobe.d/tickwire.conf").read_text()
    assert setting == "options tickwire keeper=/opt/tickwire/libexec/tickwire/tickwire-keeper\n"


def files_in(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def test_every_command_library_header_and_page_is_installed(prefix):
    wanted = {"bin/tickwire", "bin/exasock", "bin/tickwire-vm", "libexec/tickwire/tickwire-keeper"}
    wanted |= {"share/doc/tickwire/LICENSE"}
    wanted |= {f"lib/{name}" for name in files_in(BUILD / "lib")}
    for source, place in (
        *((f"include/{name}",) * 2 for name in ("tickwire", "exasock", "exanic")),
        ("tools/completion", "share/bash-completion/completions"),
    ):
        wanted |= {f"{place}/{name}" for name in files_in(CHECKOUT / source)}
    wanted |= {f"share/man/man{name[-1]}/{name}" for name in files_in(CHECKOUT / "docs/man")}
    assert {name for name in wanted if not (prefix / name).is_file()} == set()


def test_nothing_leads_to_the_checkout(prefix, tmp_path):
    """A debugger's paths to the sources aside."""
    for name in files_in(prefix):
        path = prefix / name
        assert path.resolve().is_relative_to(prefix)
        if path.read_bytes().startswith((b"\x7fELF", b"!<arch>")):
            output_of("objcopy", "--strip-debug", path, path := tmp_path / "stripped")
        assert bytes(CHECKOUT) + b"/" not in path.read_bytes(), name


@pytest.mark.parametrize(
    ("example", "package", "libraries"),
    [
        ("raw-frames", "tickwire-raw", ["-lexanic"]),
        ("feed-order", "tickwire-feed", []),
        ("delegated-send", "tickwire", ["-lexasock_ext", "-lexanic"]),
    ],
)
def test_the_installed_examples_link(prefix, tmp_path, example, package, libraries):
    source = prefix / f"share/doc/tickwire/examples/{example}.c"
    options = flags(prefix, "--cflags", "--libs", package=package)
    output_of("cc", "-D_GNU_SOURCE", "-o", tmp_path / "a", source, *libraries, *options)


def test_an_upgrade_drops_old_sources_and_uninstall_takes_only_ours(tmp_path):
    stage = tmp_path / "a stager's directory"
    variables, root = (f"DESTDIR={stage}", "PREFIX=/usr"), stage / "usr"
    others = {"bin/other", "include/exanic/other.h"}
    for name in *others, "share/tickwire/emu/card/old.c":
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    for _ in range(2):
        install(*variables)
    assert not (root / "share/tickwire/emu/card/old.c").exists()
    for _ in range(2):
        make("uninstall", *variables)
        assert files_in(root) == others
    assert [*root.rglob("*tickwire*"), *root.rglob("*exasock*")] == []


def refusal(action, cwd=CHECKOUT, **variables):
    environment = os.environ | {"B": "build", "VERSION": "0", "DESTDIR": ""} | variables
    command = [CHECKOUT / "mk/install.sh", action]
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize(
    ("bad", "cure"),
    [
        ("relative", "absolute path"),
        ("/a b", "another directory"),
        ("/a:b", "another directory"),
        ("/a;b", "another directory"),
        ("/it's", "another directory"),
        ("/" + "a" * 240, "shorter PREFIX"),
    ],
    ids=lambda text: text[:10],
)
def test_a_prefix_that_cannot_work_is_refused(tmp_path, bad, cure):
    assert cure in refusal("install", PREFIX=bad, DESTDIR=f"{tmp_path}/")
    assert not any(tmp_path.iterdir())


def test_a_tilde_that_the_shell_has_left_is_refused(tmp_path):
    assert "$HOME" in refusal("install", cwd=tmp_path, PREFIX="/usr", DESTDIR="~/stage")


@pytest.mark.parametrize("action", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("theirs", "inside", "cause"),
    [
        ("src/tickwire-0/Makefile", "", "is a checkout"),
        ("share/tickwire/clone/notes", "share/tickwire/clone", "this checkout would go"),
        ("mk/install.sh", "", "is a checkout"),
        ("bin/exasock", "", "is not tickwire's"),
        ("lib/libexanic.a", "", "is not tickwire's"),
    ],
)
def test_what_is_not_ours_is_never_replaced(tmp_path, action, theirs, inside, cause):
    (tmp_path / theirs).parent.mkdir(parents=True)
    (tmp_path / theirs).write_text("precious")
    assert cause in refusal(action, cwd=tmp_path / inside, PREFIX=str(tmp_path))
    assert files_in(tmp_path) == {theirs}
    assert (tmp_path / theirs).read_text() == "precious"


def test_dkms_skips_the_kernels_that_are_too_old():
    script = """. ./dkms.conf; for release; do
        [[ ! $release =~ $BUILD_EXCLUSIVE_KERNEL ]] || echo "$release"; done"""
    old = ["4.19.0-6-amd64", "5.10.0-36-amd64", "6.0.0-6-amd64"]
    new = ["6.1.0-40-amd64", "6.12.43+deb12-amd64", "7.0.1", "10.2.0"]
    assert output_of("bash", "-c", script, "bash", *old, *new, cwd=CHECKOUT).split() == new


def test_every_part_has_the_same_version(prefix):
    (version,) = flags(prefix, "--modversion")
    assert output_of(prefix / "bin/tickwire-vm", "--version") == f"tickwire-vm {version}\n"
    assert (CHECKOUT / "debian/changelog").read_text().startswith(f"tickwire ({version}) ")
    for name in "tickwire", "tickwire-nvme-tcp":
        text = (prefix / f"src/{name}-{version}/dkms.conf").read_text()
        assert f'PACKAGE_NAME="{name}"\nPACKAGE_VERSION="{version}"\n' in text


def check_main_job_in_tickwire_vm(prefix, directory, **variables):
    """The program sends nothing, so the order can only have come from the card."""
    shutil.copy(Path(__file__).with_name("programs") / "exchange.py", directory)
    source = prefix / "share/doc/tickwire/examples/ate-connect.c"
    output_of("cc", *flags(prefix, "--cflags"), "-o", directory / "program", source)
    hide_checkout = 'mount -t tmpfs none "$0" && exec "$@" 2>&1'
    said = output_of(
        *("unshare", "--map-root-user", "--mount", "sh", "-c", hide_checkout, CHECKOUT),
        *("tickwire-vm", "--timeout", "300", "--logic", "trigger"),
        *("--peer", "/usr/bin/python3 exchange.py"),
        *("--", "tickwire", "run", "./program", "10.10.1.101", "7000"),
        cwd=directory,
        env=host.tool_environment() | {"PATH": f"{prefix}/bin:/usr/bin:/bin", **variables},
        stdin=subprocess.DEVNULL,
    )
    assert "peer: BUY 100 @ 42.17\n" in said
    assert "stock nvme-tcp" not in said


def test_the_installed_emulator_runs_the_main_job(prefix, tmp_path):
    """It is handed the module, which it would take a minute to build."""
    (tmp_path / "6.1").mkdir()
    shutil.copy(product.module("6.1"), tmp_path / "6.1")
    before = files_in(prefix)
    check_main_job_in_tickwire_vm(prefix, tmp_path, TICKWIRE_MODULES=str(tmp_path))
    assert files_in(prefix) == before


@soak_only
def test_an_installation_outlives_its_clone(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    output_of("git", "clone", "--quiet", CHECKOUT.as_uri(), clone)
    make("install", f"PREFIX={prefix}", tree=clone)
    shutil.rmtree(clone)
    check_main_job_in_tickwire_vm(prefix, tmp_path)
