"""The certificates of many graphs, with the ways to keep and show them."""

from collections.abc import Iterable
from html import escape
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._results.certificate import Certificate
from graphcert._results.evaluation import Evaluation
from graphcert._results.results import Results
from graphcert._results.settings import Settings
from graphcert._results.storage.writing import saving
from graphcert._types import PathLike
from graphcert._wording import counted


class Run(Results):
    """The certificates of many graphs or nodes, with their figures.

    Every `certify` method returns one. It is a sequence of `Certificate`s in the order of the
    graphs or nodes, all by one proof. A slice is a `Run` too, but has no baselines, since those
    describe all the graphs.

    `print(run)`, notebooks and the report open with the result in one sentence, whose figure is
    rounded against the certificates. Its attack is the shared one, if there is one, or else the
    budget that was asked for. Without any, it is what the noise or the regions suit: all flips in
    erased regions, and the kind of step that is easiest to certify. Then come a few budgets beside
    their floors, the notes, and the conditions. The report has more, such as counterexamples.

    A printed error, AUC or interval is rounded against the certificate: an error up, an AUC down,
    and an interval outwards. The methods below, JSON and CSV do not round.

    Args:
        certificates: To make one by hand, as from `Certificate.from_votes`.
        settings: How they were made, if that is known.

    Attributes:
        settings: The `Settings` with which the run was made.
        folder: Where the run is stored, or None.

    Raises:
        GraphCertError: If an item is not a `Certificate`.
    """

    def __init__(self, certificates: Iterable[Certificate], *, settings: Settings | None = None):
        super().__init__(certificates, settings=settings)
        if not all(isinstance(item, Certificate) for item in self):
            raise GraphCertError("A Run is made of Certificates. Get them from certify.")

    def to_frame(self) -> Any:
        """Make a pandas table with a row for each graph or node.

        Returns:
            A `DataFrame` with the columns of a stored run's `summary.csv`.

        Every row has `name`, `y`, `prediction` and `anchored`. That of a node adds its `position`
        and `degree`. The other columns depend on the proof:

        - **Verification** has the `verdict` on the run's budget, and a counterexample's `flips`
          with the `answer` after them. `radius_in_budget` and `obstacle` are as in `at_risk`, and
          `way` names how the search went about it. `radius_exact` is false where more steps than
          `radius` may be safe too.
        - **Verification of molecules** has the `verdict`; for a broken molecule its `smiles`, the
          `counterexample`, its `edits`, the `answer`, and the `scores` and `scores_after`; the
          number of `variants` that were tried; and the `obstacle`.
        - **A partition** has the number of `parts`, and the `votes` for the prediction.
        - **Smoothing** has `samples`, `p_lower`, `p_upper` and `capped`.
        - **Values**, under any proof, have in place of these the ends of the interval at each
          budget that the run prints, in columns such as `low at any=1` and `high at any=1`. A
          target of two classes also has its `score`.

        A class has a `radius`. It counts steps under the keys of the run's budget or `until`, and
        within its limits for each node. Without a budget it counts flips anywhere; or, if some of
        those can never be certified, the steps that can. Unless it is the radius of `any`, the
        column `radius_of` names its key, such as `skeleton+other.delete`.
        """
        from graphcert._report.derived import frame_of

        return frame_of(self)

    def at_risk(self) -> Any:
        """List the nodes or graphs whose verified budget is not proven, the most fragile first.

        The broken ones come first, by the size of the attack, and then the open ones. Those whose
        answer is wrong without any attack come last, in the same order. A stored run of nodes has
        this table in `at_risk.csv`.

        Returns:
            A pandas `DataFrame`, indexed by the place in the run.

        Raises:
            GraphCertError: Unless the run is a verification of classes. For the other proofs,
                `to_frame` has the radii, and `attack` searches for flips.

        The columns are:

        - `name` and `y`; for a node, also its `position` and `degree`.
        - `verdict`: `broken` or `open`.
        - `radius_in_budget`: no attack within the run's budget changes the answer in this many
          steps or fewer. A step is a flip, or an edit of a node or a molecule.
        - `steps`: the size of the smallest attack that was found. If it is one more than the
          radius, that radius is exact.
        - `prediction` and `answer`: the model's answer before the attack and after it.
        - `added` and `deleted`: the attack's edges, as pairs of node ids.
        - `edits`: its removed nodes and swapped labels, as `(kind, id, new label)`.
        - `switched`: its flipped features, as `(id, column)`, if the regions have features.
        - `obstacle`: what left an open one open. `Verified.certify` lists the obstacles.

        Against edits of molecules, the columns of `to_frame` describe the counterexample in place
        of `added` and `deleted`.
        """
        from graphcert._report.derived import frame_at_risk

        return frame_at_risk(self)

    def save(self, path: PathLike) -> None:
        """Store a run that was made without `out=`. `load_run` reads it back.

        The folder gets the certificates, `summary.csv` and `report.html`, and becomes `run.folder`.
        Unlike a folder of `out=`, it has neither the classifier nor fingerprints, so `certify`
        cannot resume it, and `verify` cannot tell its model from another.

        Args:
            path: A folder, which is made if need be.

        Raises:
            GraphCertError: If the folder already holds a run, or a file of yours that would be
                replaced; if it cannot be written; or if the certificates are not all by one proof.
        """
        from graphcert._report.derived import write_derived

        with saving(self, path) as store:
            write_derived(stored := store.finish(Run))
        self.folder = stored.folder

    def report(self, path: PathLike) -> None:
        """Write the run as one HTML page that needs no network.

        Args:
            path: The file to write, or an existing folder that gets a `report.html`. An ordinary
                file there is replaced.

        Raises:
            GraphCertError: If the file cannot be written, or holds a stored run's certificates,
                settings, classifier, summary or findings.
        """
        Evaluation([self], self.folder).report(path)

    def _repr_html_(self) -> str:
        try:
            self._method  # noqa: B018
        except GraphCertError as error:  # It is empty, or has no single method.
            return f"<p>{escape(f'{self!r}: {error}')}</p>"
        return Evaluation([self])._repr_html_()

    def __str__(self) -> str:
        try:
            return str(Evaluation([self]))
        except GraphCertError:  # It is empty, or has no single method.
            return repr(self)

    def __repr__(self) -> str:
        labelled = any(c.y is not None and c._method.task.has_accuracy for c in self)
        accuracy = f", accuracy={self.accuracy:.3f}" if labelled else ""
        anchored = ", anchored" if self.anchored else ""
        size = counted(len(self), self._noun)
        return f"Run({size}{accuracy}, abstentions={self.abstentions}{anchored})"
