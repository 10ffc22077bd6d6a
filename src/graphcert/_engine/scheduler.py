"""Runs the polls of many graphs on a few workers, with a bounded number of tasks in flight."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Generic

from graphcert._engine.workers import Workers
from graphcert._errors import GraphCertError, on_graph
from graphcert._methods.smoothing.polls import Poll, Request, Result
from graphcert._methods.smoothing.voting import Tally, Task, block_size
from graphcert._noise.sampler import Sampler
from graphcert._types import Label


@dataclass(eq=False)
class Job(Generic[Result]):
    """One graph's poll."""

    index: int
    name: str | None
    sampler: Sampler
    poll: Poll[Result]
    # About how many votes it will ask for, for the progress bar.
    planned: int

    def start(self, request: Request) -> None:
        self.request = request
        self.blocks = -(-request.votes // block_size(self.sampler, request.votes))
        self.sent = 0
        self.votes: Counter[Label] = Counter()


def run_jobs(
    jobs: Iterable[Job[Result]],
    workers: Workers,
    seed: int,
    advance: Callable[[float], None],
    *,
    salvage: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Each job's index and result, as it finishes. `advance` is told the share of a job done.

    With `salvage`, a failure is raised only after the other jobs under way have finished.
    """
    waiting = iter(jobs)
    unreported: dict[Job[Result], float] = {}
    in_flight: dict[Future[Tally], Job[Result]] = {}
    finished: SimpleQueue[Future[Tally]] = SimpleQueue()
    failures: list[GraphCertError] = []
    seconds_per_vote = workers.task_seconds

    def next_task() -> tuple[Job[Result], Task] | None:
        job = next((job for job in unreported if job.sent < job.blocks), None)
        if job is None:
            try:
                if failures or (job := next(waiting, None)) is None:
                    return None
            except GraphCertError as error:
                failures.append(error)
                return None
            job.start(next(job.poll))
            unreported[job] = 1.0
        affordable = workers.task_seconds / (seconds_per_vote * job.request.votes / job.blocks)
        # Alone, a graph's blocks are shared out; among many, it is cheapest as one task.
        fair = job.blocks if len(unreported) > 1 else -(-job.blocks // workers.size())
        blocks = range(job.sent, min(job.blocks, job.sent + max(1, min(fair, int(affordable)))))
        job.sent = blocks.stop
        return job, Task(job.sampler, seed, job.index, *job.request, blocks)

    try:
        while salvage or not failures:
            while len(in_flight) < 2 * workers.size() and (picked := next_task()):
                future = _submitted(workers, picked[1])
                in_flight[future] = picked[0]
                future.add_done_callback(finished.put)
            if not in_flight:
                break
            future = finished.get()
            if (job := in_flight.pop(future)) not in unreported:
                continue  # Another of its tasks failed.
            try:
                tally = _result(future, job, workers)
            except GraphCertError as error:
                failures.append(error)
                del unreported[job]
                continue
            job.votes.update(tally.votes)
            if tally.read_graph_attrs:
                job.sampler.nodes._graph_attrs.was_read = True
            seconds_per_vote = max(tally.seconds, 1e-6) / tally.votes.total()
            share = min(unreported[job], tally.votes.total() / job.planned)
            unreported[job] -= share
            advance(share)
            if job.votes.total() == job.request.votes:
                try:
                    job.start(job.poll.send(job.votes))
                except StopIteration as stop:
                    advance(unreported.pop(job))
                    yield job.index, stop.value
        if failures:
            raise failures[0]
    finally:
        for future in in_flight:
            future.cancel()


def _submitted(workers: Workers, task: Task) -> "Future[Tally]":
    """Workers that are gone fail a task at once, rather than later."""
    try:
        return workers.submit(task)
    except workers.losses as error:
        failed: Future[Tally] = Future()
        failed.set_exception(error)
        return failed


def _result(future: "Future[Tally]", job: Job[Result], workers: Workers) -> Tally:
    where = on_graph(job.index, job.name)
    try:
        return future.result()
    except GraphCertError as error:
        raise GraphCertError(f"{where}: {error}") from error.__cause__ or error
    except workers.losses as error:
        raise GraphCertError(
            f"{where}: The workers were lost ({type(error).__name__}: {error}). Check that they "
            "are running, have enough memory, and have this version of graphcert."
        ) from error
