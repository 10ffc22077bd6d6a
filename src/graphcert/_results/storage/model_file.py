"""model.safetensors in a run's folder. Whoever loads it expects the certified classifier."""

from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._graphs.schema import Schema
from graphcert._results.fingerprints import is_same_model
from graphcert._results.journal import Record
from graphcert._results.method import Method
from graphcert._results.storage.manifests import HEADER, MODEL, Header
from graphcert._results.storage.values import encoded_budget, encoded_noise, reason
from graphcert._threats.budget import Quotas
from graphcert._types import PathLike
from graphcert.models import _saving
from graphcert.models._model import Model
from graphcert.models._saving import Saved


def as_defence(budget: Quotas | None) -> Record | None:
    """How a file holds a budget that `defend` did not choose."""
    if not budget:
        return None
    return {"budget": encoded_budget(budget), "candidates": [], "conclusion": ""}


def damaged(path: PathLike, error: Exception) -> GraphCertError:
    return GraphCertError(
        f"{path} is damaged, or from a newer graphcert: {reason(error)}. Copy it again, or upgrade."
    )


def model_file(model: Model, method: Method, schema: Schema) -> bytes | None:
    """A built-in model as the method's classifier, as far as a file can spell it; else None."""
    if not _saving.is_built_in(model):
        return None
    try:
        extras = {"classifier": method.classifier(), "defence": as_defence(method.budget_asked())}
        return _saving.dumps(model, method.noise, schema=schema, needs_noise=True, extras=extras)
    except GraphCertError:  # A file cannot hold its classes.
        return None


def keeps_built_in(folder: Path) -> bool:
    """Whether it has a model that needs no code, as a user's does."""
    return (folder / MODEL).exists() and _saving.is_built_in(_saving.read(folder / MODEL).model)


def stray_model(folder: Path, method: Method, fingerprint: str | None) -> str | None:
    """What is wrong, if the folder holds a classifier that the run's certificates are not about."""
    path = folder / MODEL
    return _mismatch(path, _saving.read(path), method, fingerprint) if path.exists() else None


def _mismatch(path: Path, saved: Saved, method: Method, fingerprint: str | None) -> str | None:
    if fingerprint is not None and not is_same_model(fingerprint, saved.model):
        return f"{path} is another model than the run's, and no certificate covers it."
    bundled, noise = saved.noise, method.noise
    if bundled is not None and (noise is None or encoded_noise(bundled) != encoded_noise(noise)):
        return (
            f"{path} holds other noise ({bundled}) than the run ({noise or 'none'}), and no "
            "certificate covers that classifier."
        )
    if saved.classifier != method.classifier():
        return f"{path} is not the {method.adjective} classifier that the run's certificates cover."
    return None


def refuse_unless_certified(path: PathLike, saved: Saved) -> None:
    """For what was read from a file in a run's folder: it may have been saved there afterwards."""
    path = Path(path)
    if path.name == MODEL and (path.parent / HEADER).exists():
        try:
            header = Header.read(path.parent)
        except GraphCertError:  # The model is whole all the same.
            return
        if stray := _mismatch(
            path, saved, header.method, header.settings.fingerprints.get("model")
        ):
            raise GraphCertError(
                f"{stray} Move it out of the run's folder to use it all the same, and repeat the "
                "run's command to write the certified one."
            )
