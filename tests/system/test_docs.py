# SPDX-License-Identifier: MIT
"""That the manual's links and paths lead somewhere, and its examples for the host work."""

import re
import subprocess
from fnmatch import fnmatchcase
from functools import cache

import pytest

from harness import BUILD, CHECKOUT

DOCS = sorted(str(path.relative_to(CHECKOUT)) for path in CHECKOUT.glob("docs/*.md"))
PAGES = ["README.md", "CONTRIBUTING.md", *DOCS]
TREES = "bench|debian|docs|emu|examples|include|kernel|lib|mk|tests|tools"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PATH = re.compile(rf"(?<![\w/.<$-])(?:{TREES})/[\w./*-]*")
FILE_NAME = re.compile(r"`([\w/-]+\.(?:c|h|py|sh|mk|patch))`")
# Paths of other trees: what is installed, Linux's source, mFAST's, and the reader's own files.
ELSEWHERE = {
    "docs/install.md": ("lib/pkgconfig/", "lib/udev/", "lib/modprobe.d/"),
    "docs/emulator.md": ("tcp.c", "fabrics.h"),
    "docs/nvme.md": ("tcp.c", "fabrics.h"),
    "docs/performance.md": ("examples/performance_test/",),
    "docs/native.md": ("echo.c",),
}


def text_of(page):
    return (CHECKOUT / page).read_text()


def prose_of(page):
    return FENCED.sub("", text_of(page))


def blocks_of(page, language):
    return [body for kind, body in FENCED.findall(text_of(page)) if kind == language]


def anchors_of(page):
    """As GitHub makes them, which numbers a heading that repeats."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    plain = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{n}" if n else name for name in plain for n in range(plain.count(name))}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@cache
def repository():
    trees = [CHECKOUT / name for name in TREES.split("|")]
    found = (path for tree in trees for path in [tree, *tree.rglob("*")])
    return [str(path.relative_to(CHECKOUT)) for path in found if "__pycache__" not in path.parts]


def is_there(pattern):
    return any(fnmatchcase(path, pattern.replace("NAME", "*")) for path in repository())


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_paths_that_a_page_names_exist(page):
    code = " ".join([*re.findall(r"`([^`]+)`", prose_of(page)), *blocks_of(page, "sh")])
    missing = [path for path in PATH.findall(code) if not is_there(path.rstrip("/."))]
    names = (name for name in FILE_NAME.findall(prose_of(page)) if not name.startswith("build/"))
    missing += [name for name in names if not is_there(name) and not is_there(f"*/{name}")]
    assert [path for path in missing if not path.startswith(ELSEWHERE.get(page, ()))] == []


def test_the_readme_lists_every_page_once():
    listed = re.findall(r"^\| \[[\w-]+\]\((docs/[^)]+)\)", text_of("README.md"), re.MULTILINE)
    assert sorted(listed) == DOCS


def test_the_pages_that_the_sources_name_exist():
    files = (CHECKOUT / path for path in repository() if (CHECKOUT / path).is_file())
    named = {name for file in files for name in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())}
    assert len(named) > 10
    assert {name.decode() for name in named} - set(DOCS) == set()


@pytest.fixture
def follow(tmp_path):
    """Runs commands as from the checkout, but with a build/ of their own to write in."""
    (tmp_path / "build").mkdir()
    for name in ("bin", "lib"):
        (tmp_path / "build" / name).symlink_to(BUILD / name)
    for name in ("examples", "include"):
        (tmp_path / name).symlink_to(CHECKOUT / name)

    def run(commands):
        command = ["sh", "-ec", commands]
        return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120)

    return run


def test_the_fast_page_decodes_its_sample(follow):
    lines = follow(blocks_of("docs/fast.md", "sh")[0]).splitlines()
    bare = [re.search(r"TradePrice=(\d+)", line)[1] for line in lines[:5]]
    column = lines[5].split(",").index("TradePrice")
    assert [line.split(",")[column] for line in lines[6:]] == bare


def test_the_mirror_page_rebuilds_its_sample(follow):
    assert follow(blocks_of("docs/mirror.md", "sh")[0]).count("TradePrice=") == 5
    follow("examples/sample-feed.py step | cmp - build/streams/192.0.2.1.9129-192.0.2.2.40000")


def test_the_feed_pages_program_builds(follow, tmp_path):
    (tmp_path / "build/trades.c").write_text(blocks_of("docs/feed.md", "c")[0])
    compile_it = blocks_of("docs/feed.md", "sh")[1].splitlines()[0]
    follow(f"{compile_it} -Wall -Wextra -Werror && test -x build/trades")


def test_a_build_for_the_running_kernel_stays_out_of_the_guests_builds(tmp_path):
    """Both would write their symbol versions through a link to the one tickwire.mod.c."""
    (tmp_path / "kernel").mkdir()
    for name in ("main.c", "tickwire.mod.c"):
        (tmp_path / "kernel" / name).touch()
    show = "--eval=show: ; @echo $(KERNEL_SOURCES)"
    command = ["make", "--no-print-directory", "-f", CHECKOUT / "kernel/build.mk", show, "show"]
    sources = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert sources.split() == ["kernel/main.c", "kernel/Kbuild"]
