"""model.safetensors in a run's folder. Whoever loads it expects the certified classifier."""

from pathlib import Path

from graphcert._errors import GraphCertError, warn
from graphcert._noise.noise import Noise
from graphcert._results.fingerprints import model_fingerprint
from graphcert._results.storage.header import HEADER, MODEL, read_header
from graphcert._results.storage.values import encoded_noise
from graphcert._types import PathLike
from graphcert.models import _saving
from graphcert.models._model import Model


def model_file(model: Model, noise: Noise | None) -> bytes | None:
    """A built-in model, with the noise if there is one that a file can spell; None for others."""
    if not _saving.is_built_in(model):
        return None
    try:
        return _saving.dumps(model, noise, needs_noise=True)
    except GraphCertError:  # A file cannot hold its classes.
        return None


def stray_model(folder: Path, noise: Noise | None, fingerprint: str | None) -> str | None:
    """What is wrong, if the folder holds a classifier that the run's certificates are not about."""
    path = folder / MODEL
    return _mismatch(path, *_saving.read(path), noise, fingerprint) if path.exists() else None


def _mismatch(
    path: Path, model: Model, bundled: Noise | None, noise: Noise | None, fingerprint: str | None
) -> str | None:
    if fingerprint not in (None, model_fingerprint(model)):
        return f"{path} is another model than the run's, and no certificate covers it."
    if bundled is None or (noise is not None and encoded_noise(bundled) == encoded_noise(noise)):
        return None
    return (
        f"{path} holds other noise ({bundled}) than the run ({noise or 'none'}), and no "
        "certificate covers that classifier."
    )


def warn_unless_certified(path: PathLike, model: Model, bundled: Noise | None) -> None:
    """For what was read from a file in a run's folder: it may have been saved there afterwards."""
    path = Path(path)
    if path.name == MODEL and (path.parent / HEADER).exists():
        try:
            header = read_header(path.parent)
        except GraphCertError:  # The model is whole all the same.
            return
        fingerprint = header.settings.fingerprints.get("model")
        if stray := _mismatch(path, model, bundled, header.noise, fingerprint):
            remedy = " Deploy the run's model with load_run(folder).noise."
            warn(stray if header.noise is None else stray + remedy)
