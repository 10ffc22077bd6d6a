"""Runs many jobs on a few workers, with a bounded number of pieces in flight."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Generic

from graphcert._engine.jobs import Job, Result
from graphcert._engine.worker import Piece, Timed
from graphcert._engine.workers import Workers
from graphcert._errors import GraphCertError

# How an error about a job starts.
Where = Callable[[], str]
# To keep blocks together, a piece may take so many times as long as usual.
_MOST_STRETCH = 10


@dataclass(eq=False)
class _Running(Generic[Result]):
    index: int
    where: Where
    job: Job[Result]
    unreported: float = 1.0

    def goes_on(self, answer: Any) -> bool:
        """Take up the job's next request, or else its result."""
        try:
            self.request = self.job.send(answer)
        except StopIteration as stop:
            self.result: Result = stop.value
            return False
        except GraphCertError as error:
            if not str(error).startswith(where := self.where()):
                error.args = (f"{where}: {error}",)
            raise
        self.sent = self.received = 0
        # By its first block: where each piece ends, and its answer.
        self._answers: dict[int, tuple[int, Any]] = {}
        return True

    def receive(self, blocks: range, answer: Any) -> None:
        answers, request = self._answers, self.request
        answers[blocks.start], self.received = (blocks.stop, answer), self.received + len(blocks)
        if request.combines_early and 0 in answers:
            end, total = answers[0]
            while end in answers:
                end, more = answers.pop(end)
                total = request.combine([total, more])
            answers[0] = end, total
            request.combined_so_far(total)

    def answer(self) -> Any:
        return self.request.combine([self._answers[first][1] for first in sorted(self._answers)])


def run_jobs(
    jobs: Iterable[tuple[int, Where, Job[Result]]],
    workers: Workers,
    advance: Callable[[float], None],
    *,
    salvage: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Each job's index and result, as it finishes. `advance` is told the share of a job done.

    With `salvage`, a failure is raised only after the other jobs under way have finished.
    """
    waiting = (_Running(*each) for each in jobs)
    running: list[_Running[Result]] = []
    in_flight: dict[Future[Timed], tuple[_Running[Result], range]] = {}
    finished: SimpleQueue[Future[Timed]] = SimpleQueue()
    failures: list[GraphCertError] = []
    seconds_per_variant = workers.piece_seconds

    def submit(job: _Running[Result]) -> None:
        total, variants = job.request.blocks, job.request.variants
        affordable = workers.piece_seconds / (seconds_per_variant * variants / total)
        if affordable * _MOST_STRETCH >= job.request.together:
            affordable = max(affordable, job.request.together)
        # Alone, a graph's blocks are shared out; among many, it is cheapest as one piece.
        fair = total if len(running) > 1 else -(-total // workers.size())
        blocks = range(job.sent, min(total, job.sent + max(1, min(fair, int(affordable)))))
        job.sent = blocks.stop
        future = _submitted(workers, Piece(job.request, blocks))
        in_flight[future] = job, blocks
        future.add_done_callback(finished.put)

    try:
        while salvage or not failures:
            while len(in_flight) < 2 * workers.size():
                if job := next((each for each in running if each.sent < each.request.blocks), None):
                    submit(job)
                    continue
                try:
                    if failures or (job := next(waiting, None)) is None:
                        break
                    if job.goes_on(None):
                        running.append(job)
                except GraphCertError as error:
                    failures.append(error)
                    break
                if job not in running:  # It had nothing to ask.
                    advance(1)
                    yield job.index, job.result
            if not in_flight:
                break
            job, blocks = in_flight.pop(future := finished.get())
            if job not in running:
                continue  # Another of its pieces failed.
            try:
                answer, seconds = _result(future, job, workers)
            except GraphCertError as error:
                failures.append(error)
                running.remove(job)
                continue
            request, part = job.request, len(blocks) / job.request.blocks
            seconds_per_variant = max(seconds, 1e-6) / (part * request.variants)
            advance(share := min(job.unreported, part * request.share_of(answer)))
            job.unreported -= share
            job.receive(blocks, answer)
            if job.received == request.blocks and not job.goes_on(job.answer()):
                running.remove(job)
                advance(job.unreported)
                yield job.index, job.result
        if failures:
            raise failures[0]
    finally:
        for future in in_flight:
            future.cancel()


def _submitted(workers: Workers, piece: Piece) -> "Future[Timed]":
    """Workers that are gone fail a piece at once, rather than later."""
    try:
        return workers.submit(piece)
    except workers.losses as error:
        failed: Future[Timed] = Future()
        failed.set_exception(error)
        return failed


def _result(future: "Future[Timed]", job: _Running[Result], workers: Workers) -> Timed:
    try:
        return future.result()
    except GraphCertError as error:
        raise GraphCertError(f"{job.where()}: {error}") from error.__cause__ or error
    except workers.losses as error:
        raise GraphCertError(
            f"{job.where()}: The workers were lost ({type(error).__name__}: {error}). The system "
            "kills them when memory runs out: then use fewer workers. Otherwise check that they "
            "are running, and have this version of graphcert."
        ) from error
