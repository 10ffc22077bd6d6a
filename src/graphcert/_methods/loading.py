"""A saved classifier, read from its file."""

from graphcert._errors import GraphCertError
from graphcert._methods.defence import AnyClassifier, Defence
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import Verified
from graphcert._noise.noise import Noise
from graphcert._results.journal import Record
from graphcert._results.storage import values
from graphcert._results.storage.model_file import damaged, refuse_unless_certified
from graphcert._results.storage.own_model import OwnModel, with_code
from graphcert._types import ModelLike, PathLike
from graphcert.models import _saving
from graphcert.models._adapters.users_model import as_model
from graphcert.models._classifier import checked_classes
from graphcert.models._model import Model

_NOISELESS: dict[str, type[Verified | Partitioned]] = {
    kind._method_name: kind for kind in (Verified, Partitioned)
}


def load_defence(path: PathLike, *, model: ModelLike | None = None) -> Defence:
    """Read any saved classifier. Prediction runs no code from the file.

    A model that was saved alone is smoothed if it was trained on noise, and else verified. The
    budget is the one that was defended or last verified, and else one flip.

    `model` is the code of a model of your own, which no file holds. A module may be untrained: a
    copy of it gets the saved weights. A model that answers the stored probes otherwise is refused.
    """
    saved = _saving.read(path)
    defence = defence_from(saved, path, model)
    if saved.lacks_noise:
        raise GraphCertError(
            f"{path} is a smoothed classifier's model, whose noise has rules that are Python "
            "functions. Use Smoothed(models.load(path), noise)."
        )
    refuse_unless_certified(path, saved)
    return defence


def defence_from(saved: _saving.Saved, path: PathLike, code: ModelLike | None = None) -> Defence:
    own = None
    if isinstance(saved.model, _saving.Absent):
        if code is None:
            raise saved.model.refusal(path)
        own = with_code(saved.model, as_model(code), path)
    elif code is not None:
        raise GraphCertError(
            f"{path} holds the built-in {saved.model!r}, which needs no code. Leave model= "
            "(--code) out."
        )
    try:
        return _defence_from(saved, own)
    except values.MALFORMED as error:
        raise damaged(path, error) from error


def classifier_for(model: Model, noise: Noise | None, about: Record | None) -> AnyClassifier:
    """`about` is the `Method.classifier` of one without noise."""
    if about is None:
        return Verified(model) if noise is None else Smoothed(model, noise)
    if (kind := _NOISELESS.get(values.typed(about, "method", str))) is None:
        raise ValueError(f"there is no method {about['method']!r}")
    return kind._from_description(model, about)


def _defence_from(saved: _saving.Saved, own: OwnModel | None) -> Defence:
    model, about = saved.model if own is None else own.model, saved.defence
    classifier = classifier_for(model, saved.noise, saved.classifier)
    if own is not None:
        classifier._named_classes, classifier._probes = (
            checked_classes(own.classes, model),
            own.probes,
        )
        if isinstance(classifier, Smoothed):
            classifier.deterministic = own.deterministic
    classifier._adopt(saved.model._schema)
    if about is None:
        return Defence(classifier, {classifier._regions._threat.main_key: 1})
    return Defence._from_record(classifier, about)
