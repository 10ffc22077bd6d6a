"""A long step says how long it will take, and what shortens it. The clock is the tests' own."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numba
import pandas as pd
import pytest

import graphcert
from graphcert import Noise, Partitioned, Smoothed, Verified, _estimates, _progress, models
from graphcert._estimates import COMPILING, Pace, Timing
from graphcert._progress import progress_bar, repeated, step
from graphcert.models._robust import edit_table
from tests.builders import sparse_or_dense, write_tu

GRAPHS = sparse_or_dense(12, labels=(0, 1))
FEWER = Pace("lower this")


class Clock:
    def __init__(self):
        self.now, self.watched = 0.0, []

    def passes(self, seconds):
        """With the look that the watching thread would take."""
        self.now += seconds
        for timing, say in self.watched:
            for line in timing.news():
                say(line)

    def work(self, advance, units, seconds):
        for _ in range(units):
            self.passes(seconds)
            advance(1)
        self.passes(0)


@pytest.fixture
def clock(monkeypatch):
    clock, watched = Clock(), Timing.watched

    @contextmanager
    def also_by_hand(timing, say):
        with watched(timing, say):
            clock.watched.append((timing, say))
            yield
            clock.watched.pop()

    monkeypatch.setattr(_estimates, "clock", lambda: clock.now)
    monkeypatch.setattr(_estimates, "_TICK", 1e6)
    monkeypatch.setattr(Timing, "watched", also_by_hand)
    for name, value in (("_has_told", False), ("_earlier", 0.0)):
        monkeypatch.setattr(_estimates._compiler, name, value)
    return clock


@pytest.fixture
def said(capsys):
    def lines():
        out, err = capsys.readouterr()
        assert not out
        return err.splitlines()

    return lines


def test_the_estimate_comes_within_seconds_and_once(clock, said):
    with progress_bar("Voting", 12_240, None, FEWER) as advance:
        clock.work(advance, 12, 0.25)
        assert said() == ["Voting will take about 51 minutes. To shorten it, lower this."]
        clock.work(advance, 500, 0.3)
    assert not said()


@pytest.mark.parametrize(("total", "show"), [(230, None), (10_000, False)])
def test_a_short_or_hidden_step_says_nothing(clock, said, total, show):
    with progress_bar("Voting", total, show, FEWER) as advance:
        clock.work(advance, 230, 0.25)
    assert not said()


def test_a_terminal_gets_the_same_line(clock, said, monkeypatch):
    for name, value in (("FORCE_COLOR", "1"), ("TERM", "xterm"), ("COLUMNS", "40")):
        monkeypatch.setenv(name, value)
    with progress_bar("Voting", 36_000, None, FEWER) as advance:
        clock.work(advance, 12, 0.25)
    line = "Voting will take about 2.5 hours. To shorten it, lower this."
    assert sum(each.endswith(line) for each in said()) == 1


def test_the_start_of_workers_is_not_taken_for_the_rate(clock, said):
    with progress_bar("Voting", 400, None, FEWER) as advance:
        clock.work(advance, 3, 0.1)
        clock.work(advance, 1, 5)
        clock.work(advance, 396, 0.1)
    assert not said()


def test_a_step_that_finishes_nothing_is_told_of_and_then_corrected(clock, said):
    with progress_bar("Verifying", 400, None, FEWER._replace(at_once=2)) as advance:
        clock.passes(9)
        assert not said()
        clock.passes(3)
        assert said() == [
            "Verifying will take about 40 minutes or more. To shorten it, lower this."
        ]
        clock.work(advance, 400, 0.1)
    assert said() == ["Verifying will take about 52 seconds."]


@pytest.mark.parametrize(
    ("pace", "told"),
    [(Pace(ends_early=True), "up to 17 minutes"), (Pace(limit=300), "up to 5 minutes")],
)
def test_a_step_that_may_end_sooner_says_so(clock, said, pace, told):
    with step("Training"), progress_bar("Epochs", 1_000, None, pace) as advance:
        clock.work(advance, 5, 1)
    assert said() == [f"Epochs will take {told}."]


def test_the_first_fold_tells_of_all(clock, said):
    with repeated("Folds", 10, None, "lower that") as next_fold:
        for _ in range(10):
            with progress_bar("Voting", 30, None, FEWER) as advance:
                clock.work(advance, 3, 1)
                assert len(lines := said()) == (clock.now == 3)
                assert set(lines) <= {
                    "Folds will take about 5 minutes or more. To shorten it, lower this, or lower "
                    "that."
                }
                clock.work(advance, 27, 1)
            next_fold(1)
    assert not said()


def test_inner_steps_count_but_name_no_options_that_the_user_lacks(clock, said):
    with (
        progress_bar("Defending", 9, None, Pace("set seconds")),
        progress_bar("Voting", 600, False, FEWER) as advance,
    ):
        clock.work(advance, 3, 1)
    assert said() == ["Defending will take about 10 minutes or more. To shorten it, set seconds."]
    with step("Training"), progress_bar("Voting", 600, False, FEWER) as advance:
        clock.work(advance, 3, 1)
    assert not said()


def test_threads_advance_one_bar_and_open_their_own_in_it(clock, said):
    def one():
        with progress_bar("Epochs", 1, None, FEWER) as inner:
            inner(1)
        advance(1)

    with progress_bar("Defending", 2_000, None) as advance, ThreadPoolExecutor(4) as threads:
        for _ in range(4):
            clock.now += 1
            for each in [threads.submit(contextvars.copy_context().run, one) for _ in range(10)]:
                each.result()
        timing = _progress._enclosing.get().timing
        assert (timing._done, timing._inner, len(clock.watched)) == (40, [], 1)


def test_compiling_on_any_thread_is_told_once_and_is_not_the_rate(clock, said):
    def compile_for(seconds):
        with numba.core.event.trigger_event("numba:compile", data={}):
            clock.passes(seconds)

    with progress_bar("Voting", 200, None, FEWER) as advance:
        for seconds, told in ((0.5, []), (30, [COMPILING]), (30, [])):
            clock.work(advance, 10, 0.125)
            (thread := threading.Thread(target=compile_for, args=(seconds,))).start()
            thread.join()
            assert said() == told
        clock.work(advance, 170, 0.125)
    assert not said()


def test_a_thread_watches_a_step_that_is_stuck(monkeypatch):
    now, heard = [0.0], threading.Event()
    monkeypatch.setattr(_estimates, "clock", lambda: now[0])
    monkeypatch.setattr(_estimates, "_TICK", 0.001)
    with Timing("Verifying", 100, Pace(), False).watched(lambda _: heard.set()):
        now[0] = 20
        assert heard.wait(60)


@pytest.fixture
def slow_machine(clock, monkeypatch):
    advance = Timing.advance

    def slowly(timing, amount):
        clock.passes(100 * amount)
        advance(timing, amount)

    monkeypatch.setattr(Timing, "advance", slowly)


def edge_count(samples):
    return [int(len(graph.edges) > 8) for graph in samples.networkx()]


SMOOTHED = Smoothed(edge_count, Noise.uniform(delete=0.3))


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda **o: SMOOTHED.certify(GRAPHS, samples=64, **o), "samples= (--samples)"),
        (lambda **o: SMOOTHED.predict(GRAPHS, samples=64, **o), "samples= (--samples)"),
        (lambda **o: Verified(edge_count).certify(GRAPHS, budget=1, **o), "budget= (--budget)"),
        (lambda **o: Partitioned(edge_count, parts=3).certify(GRAPHS, **o), "parts= (--parts)"),
        (lambda **o: graphcert.attack(edge_count, GRAPHS, 1, queries=9, **o), "(--queries)"),
        (
            lambda **o: graphcert.evaluate(
                Smoothed(models.VertexHistogram(), SMOOTHED.noise), GRAPHS, folds=2, samples=64, **o
            ),
            "samples= (--samples), or lower folds= (--folds)",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
def test_each_call_names_its_option(slow_machine, said, call, remedy):
    call(workers=1)
    assert remedy in said()[0]
    call(workers=1, progress=False)
    assert not said()


def test_a_slow_first_piece_of_molecules_is_not_taken_for_one_molecule(clock, said, monkeypatch):
    pytest.importorskip("rdkit")
    piece, waits = edit_table._piece, iter([12])

    def slow_at_first(*arguments):
        clock.passes(next(waits, 0))
        return piece(*arguments)

    monkeypatch.setattr(edit_table, "_piece", slow_at_first)
    monkeypatch.setattr(edit_table, "_PER_PIECE", 8)
    chains = ["C" * n + end for n in range(1, 5) for end in ("", "O", "N", "F")]
    graphs = graphcert.load(pd.DataFrame({"smiles": chains, "y": [0, 1] * 8}))
    models.Morgan().fit(graphs, budget={"edits": 1})
    assert not said()


def test_a_command_keeps_its_json_clean(slow_machine, cli, tmp_path):
    data = write_tu(tmp_path / "TOY", GRAPHS)
    done = cli("certify", data, "--model=VertexHistogram", "--samples=64", "--workers=1", "--json")
    assert done.out.startswith("{")
    assert "will take" not in done.out
    assert "To shorten it, lower samples= (--samples)." in done.err
