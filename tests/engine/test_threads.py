import threading
import time
from functools import partial

import pytest

from graphcert._threads import on_cores, side_by_side, stop_if_cancelled


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_nested_work_keeps_its_order_and_to_its_cores(cores):
    busy, most, together = set(), [], threading.Barrier(cores, timeout=30)

    def leaf(name):
        busy.add(name)
        most.append(len(busy))
        if len(most) <= cores:
            together.wait()
        busy.remove(name)
        return name

    def tree(name):
        return (
            leaf(name) if len(name) == 3 else side_by_side([partial(tree, name + x) for x in "abc"])
        )

    with on_cores(cores):
        assert tree("") == [[[a + b + c for c in "abc"] for b in "abc"] for a in "abc"]
    assert max(most) == cores


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_stops_the_other_work(error):
    began, threads = threading.Event(), threading.active_count()

    def endless():
        began.set()
        while True:
            stop_if_cancelled()
            time.sleep(0.001)

    def failing():
        began.wait()
        raise error

    with on_cores(2), pytest.raises(error):
        side_by_side([failing, partial(side_by_side, [endless] * 5)])
    assert threading.active_count() <= threads
