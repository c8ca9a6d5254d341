import pytest
from xdist.scheduler import LoadScheduling

from lab import Lab


@pytest.fixture
def lab():
    """A new lab, with the operator's machine and no hosts."""
    with Lab() as new_lab:
        yield new_lab


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.when == "call" and report.failed and "lab" in item.funcargs:
        report.sections.append(("lab", item.funcargs["lab"].describe()))


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the tests that take many minutes, and only those")


def pytest_collection_modifyitems(config, items):
    """Slow tests go first, each followed by a quick one, since a worker always holds two tests."""
    items[:] = [item for item in items if bool(item.get_closest_marker("long")) == config.getoption("long")]
    slow = [item for item in items if item.get_closest_marker("slow")]
    quick = [item for item in items if not item.get_closest_marker("slow")]
    items[:] = [item for index, first in enumerate(slow) for item in [first, *quick[index:index + 1]]]
    items += quick[len(slow):]


class TwoAtATime(LoadScheduling):
    """xdist hands out long runs of tests, which would then wait behind a slow one."""

    def schedule(self):
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                return
            self.collection = next(iter(self.node2collection.values()))
            self.pending[:] = range(len(self.collection))
        for node in self.nodes:
            self.check_schedule(node)

    def check_schedule(self, node, duration=0):
        if node.shutting_down:
            return
        self._send_tests(node, max(0, 2 - len(self.node2pending[node])))
        if not self.pending:
            node.shutdown()


def pytest_xdist_make_scheduler(config, log):
    return TwoAtATime(config, log)
