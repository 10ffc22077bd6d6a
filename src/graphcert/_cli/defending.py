"""What `graphcert defend` does with one pair of training and test graphs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphcert._cli.folder import remove
from graphcert._cli.interrupts import ending_if_interrupted
from graphcert._cli.output import note
from graphcert._cli.splitting import Pair
from graphcert._defending.api import defend
from graphcert._files import locked, write_atomically
from graphcert._methods.defence import Defence, load_defence
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._results.run import Run
from graphcert._results.storage.header import HEADER, MODEL
from graphcert._results.storage.writing import open_store
from graphcert.models._fine_tuner import WEIGHTS, save_weights
from graphcert.models._saving import is_built_in

ACCOUNT = "defence.txt"


@dataclass(frozen=True)
class Defending:
    seed: int
    workers: int | None
    command: str
    # For `defend`.
    settings: dict[str, Any]
    # How each fold chose, in turn.
    accounts: list[dict[str, Any]] = field(default_factory=list)

    def __call__(self, pair: Pair, out: Path | None) -> Run:
        assert out is not None
        with locked(out):
            if (defence := self.kept(out)) is None:
                self.keep(defence := self.choose(pair), out)
            self.accounts.append(account_of(defence))
            return self.certify(defence, pair, out)

    def kept(self, out: Path) -> Defence | None:
        """A defence that `out` keeps is not chosen again."""
        if not (out / MODEL).exists():
            return None
        note(f"{out} holds its defence already.")
        return load_defence(out / MODEL)

    def choose(self, pair: Pair) -> Defence:
        sizes = f"{len(pair.train or ()):,} graphs; {len(pair.test):,} are held out"
        note(f"Choosing on {sizes}. Seed {self.seed}.")
        # A candidate that Ctrl-C made fail must not decide the choice.
        with ending_if_interrupted():
            return defend(pair.train, seed=self.seed, workers=self.workers, **self.settings)

    def keep(self, defence: Defence, out: Path) -> None:
        """Writes the account of the choice, and the classifier or the weights that it trained."""
        if (out / HEADER).exists():
            with open_store(out) as store:
                if store.stored is not None:
                    return  # A model of the user's is chosen anew, and must then fit the run.
        write_atomically(out / ACCOUNT, f"{defence}\n".encode())
        if is_built_in(model := defence.classifier.model):
            defence.save(out / MODEL)
        elif self.settings["fine_tune"]:
            remove([out / WEIGHTS])  # Those of a start that kept no certificate.
            save_weights(model, out)

    def certify(self, defence: Defence, pair: Pair, out: Path) -> Run:
        # The run records the seed either way, so that `attack` finds the same split.
        options: dict[str, Any] = {"baselines": pair.train, "workers": self.workers, "out": out}
        if isinstance(defence.classifier, Smoothed):
            options["seed"] = self.seed
        else:
            defence.classifier._seed = self.seed
        defence.classifier._command = self.command
        return defence.certify(pair.test, **options)


def account_of(defence: Defence) -> dict[str, Any]:
    return {
        "candidates": [candidate._asdict() for candidate in defence._candidates],
        "conclusion": defence._conclusion,
    }
