# SPDX-License-Identifier: MIT
"""libtickwire as `make install` leaves it, from the side of a program that is built elsewhere."""

import os
import re
import subprocess

import pytest

from harness import CHECKOUT
from harness.proxies import TAP, TAP_LINUX, TAP_OURS
from harness.traffic import check_echo

HEADER = (CHECKOUT / "include/tickwire/tickwire.h").read_text()
FUNCTIONS = set(re.findall(r"^\w.*?\b(tickwire_\w+)\(", HEADER, re.MULTILINE))


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(*variables):
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    output_of("make", "-C", CHECKOUT, "install", *variables, env=environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    install(f"PREFIX={directory}")
    return directory


def flags(prefix, *options):
    environment = {**os.environ, "PKG_CONFIG_LIBDIR": str(prefix / "lib/pkgconfig")}
    return output_of("pkg-config", *options, "tickwire", env=environment).split()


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
