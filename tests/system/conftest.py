# SPDX-License-Identifier: MIT
"""The system tests' fixtures. docs/system-tests.md is the manual."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import pytest

from harness import Guest, debug_kernel, nvme
from harness.namespace import Namespace
from harness.network import Network
from harness.nvme import Storage
from harness.traffic import TWO_MACHINES
from tickwire_vm.host import VmError
from tickwire_vm.kernel import SERIES
from tickwire_vm.options import Options


def _options(series: str, iommu: bool) -> Options:
    stock = Options(kernel=series, iommu=iommu, cpus=2, logic="trigger", slub_debug=True)
    return debug_kernel.options_for(stock) if debug_kernel.IN_USE else stock


MACHINES = {
    series + suffix: _options(series, bool(suffix))
    for series in SERIES
    for suffix in ("", "-iommu")
}
BASE = MACHINES[SERIES[0]]
FAILED = pytest.StashKey[bool]()
UNBOOTABLE: list[Options] = []


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "machine" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("machines")
        storage = "storage" in metafunc.fixturenames
        wanted = marker.args if marker else nvme.MACHINES if storage else MACHINES
        if unknown := set(wanted) - set(MACHINES):
            pytest.fail(f"no machine {unknown}: choose from {list(MACHINES)}", pytrace=False)
        if debug_kernel.IN_USE:
            metafunc.parametrize("machine", [debug_kernel.one_of(wanted)])
            return
        groups = {name: pytest.mark.xdist_group(name + "-storage" * storage) for name in wanted}
        metafunc.parametrize("machine", [pytest.param(name, marks=groups[name]) for name in wanted])


def _machine_of(item: pytest.Item) -> str | None:
    return item.callspec.params.get("machine") if hasattr(item, "callspec") else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Groups the tests by machine, so that each boots once.

    The longest groups come first, so that parallel workers end at about the same time. Longest of
    all is one that a test file names for itself, as test_packages.py does.
    """
    order = [*(config.getoption("machine") or dict.fromkeys([*TWO_MACHINES, *MACHINES])), None]

    def is_wanted(item: pytest.Item) -> bool:
        has_guest = not {"guest", "storage", "boot"}.isdisjoint(item.fixturenames)
        return _machine_of(item) in order and (has_guest or not debug_kernel.IN_USE)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])

    def place(item: pytest.Item) -> tuple[bool, bool, int]:
        machine = _machine_of(item)
        if machine is None and item.get_closest_marker("xdist_group"):
            return False, False, -1
        return machine is None, "storage" in item.fixturenames, order.index(machine)

    items[:] = sorted(filter(is_wanted, items), key=place)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Iterator[None]:
    outcome = yield
    if outcome.get_result().failed:
        item.stash[FAILED] = True


def _end_test(guest: Guest, item: pytest.Item) -> None:
    if item.stash.get(FAILED, False):
        print(guest.transcript())
        # It may have stopped halfway through a change to the guest.
        guest.discard()
    if trouble := guest.clean():
        pytest.fail(f"trouble in the guest's kernel:\n{trouble}", pytrace=False)


class Shared:
    """Holds the one guest that tests share, if it is up."""

    def __init__(self, directories: pytest.TempPathFactory) -> None:
        self._directories = directories
        self._guest: Guest | None = None
        self._storage: Storage | None = None

    def guest(self, options: Options) -> Guest:
        if self._guest and self._guest.reusable and self._guest.options == options:
            return self._guest
        self.close()
        if options in UNBOOTABLE:
            pytest.fail("it did not boot for an earlier test, which shows why", pytrace=False)
        UNBOOTABLE.append(options)
        self._guest = Guest(options, self._directories.mktemp("shared"))
        UNBOOTABLE.remove(options)
        return self._guest

    def storage(self, options: Options) -> Storage:
        guest = self.guest(dataclasses.replace(options, crossover=True, logic=None))
        if not self._storage:
            guest.reusable = False
            self._storage = Storage(guest)
            guest.reusable = True
        return self._storage

    def close(self) -> None:
        guest, self._guest, self._storage = self._guest, None, None
        if guest:
            guest.close()


@pytest.fixture(scope="session")
def _shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Shared]:
    with closing(Shared(tmp_path_factory)) as shared:
        yield shared


@pytest.fixture
def guest(machine: str, _shared: Shared, request: pytest.FixtureRequest) -> Iterator[Guest]:
    """A guest that many tests share. The test runs once on each of MACHINES."""
    guest = _shared.guest(MACHINES[machine])
    yield guest
    _end_test(guest, request.node)


@pytest.fixture
def storage(machine: str, _shared: Shared, request: pytest.FixtureRequest) -> Iterator[Storage]:
    """A shared guest with an NVMe/TCP target. The test runs once on each of nvme.MACHINES."""
    storage = _shared.storage(MACHINES[machine])
    yield storage
    try:
        if request.node.stash.get(FAILED, False):
            print(storage.kernel_log())
        else:
            storage.restore()
    finally:
        _end_test(storage.guest, request.node)


@pytest.fixture
def network(guest: Guest, request: pytest.FixtureRequest) -> Iterator[Network]:
    """Changes the shared guest's network for one test."""
    with closing(Network(guest)) as changes:
        yield changes
        if not request.node.stash.get(FAILED, False):
            changes.restore()


@pytest.fixture
def namespace(request: pytest.FixtureRequest) -> Iterator[Namespace]:
    """The host's Linux in a network namespace for this test alone, in which it can make taps."""
    try:
        made = Namespace()
    except VmError as error:
        pytest.skip(str(error))
    with closing(made):
        yield made
        if request.node.stash.get(FAILED, False):
            print("\n".join(f"$ {process}" for process in made.processes[-20:]))


@pytest.fixture
def boot(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Guest]]:
    """Boots a guest for this test alone. Keywords are the fields of Options.

    It starts from the test's `machine`, if it takes that argument, and otherwise from BASE.
    """
    base = MACHINES.get(_machine_of(request.node), BASE)

    def boot_guest(**changes: object) -> Guest:
        guest = Guest(dataclasses.replace(base, **changes), tmp_path_factory.mktemp("shared"))
        booted.callback(guest.close)
        booted.callback(_end_test, guest, request.node)
        return guest

    with ExitStack() as booted:
        yield boot_guest
