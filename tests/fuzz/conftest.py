import faulthandler
import os
import signal
import time
from collections import Counter

import pytest

from tests.fuzz.harness import SECONDS, try_inputs

_OUTCOMES = pytest.StashKey[dict[str, Counter]]()
_DEADLINE = pytest.StashKey[float]()


@pytest.fixture
def traceback_if_stuck(pytestconfig):
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        terminal = os.dup(2)
    faulthandler.register(signal.SIGXCPU, terminal, chain=True)
    yield
    faulthandler.unregister(signal.SIGXCPU)
    os.close(terminal)


@pytest.fixture
def fuzz(request, traceback_if_stuck):
    """`fuzz(strategy, read)` fails unless each input is read or refused. Call it once in a test.

    `megabytes` changes the cap on memory, and `cpu_seconds` that on time."""
    stash, items = request.config.stash, request.session.items
    to_come = sum("fuzz" in item.fixturenames for item in items[items.index(request.node) :])
    deadline = stash.setdefault(_DEADLINE, time.monotonic() + SECONDS)

    def run(inputs, read, *, examples=25, **caps):
        # A target that overran leaves the others a batch each, at least.
        share = SECONDS and max(deadline - time.monotonic(), 1) / to_come
        outcomes = try_inputs(inputs, read, examples=examples, seconds=share, **caps)
        stash.setdefault(_OUTCOMES, {})[request.node.nodeid] = outcomes
        return outcomes

    return run


def pytest_terminal_summary(terminalreporter, config):
    if SECONDS:
        targets = config.stash.get(_OUTCOMES, {})
        terminalreporter.section("inputs tried")
        for name, outcomes in {**targets, "in all": sum(targets.values(), Counter())}.items():
            terminalreporter.line(
                f"{outcomes['read']:9,} read {outcomes['refused']:9,} refused  {name}"
            )
