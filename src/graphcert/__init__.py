"""Certify a graph model's answers against changes to edges and features."""

from typing import TYPE_CHECKING

from graphcert._errors import GraphCertError, GraphCertWarning
from graphcert._lazy import lazy_exports
from graphcert._version import __version__

if TYPE_CHECKING:
    from graphcert import datasets, models, pairs, plots
    from graphcert._attacks.api import attack
    from graphcert._defending.api import defend
    from graphcert._evaluation.api import evaluate
    from graphcert._graphs.dataset import Dataset
    from graphcert._graphs.graph import Graph
    from graphcert._methods.defence import Defence, load_defence
    from graphcert._methods.partition.partitioned import Partitioned
    from graphcert._methods.smoothing.smoothed import Smoothed
    from graphcert._methods.verification.verified import Verified
    from graphcert._noise.noise import Noise
    from graphcert._noise.samples import Samples
    from graphcert._readers import load
    from graphcert._report.tables import table
    from graphcert._results.certificate import Certificate
    from graphcert._results.run import Run
    from graphcert._results.storage.reading import load_run
    from graphcert._results.tasks_folder import load_tasks
    from graphcert._threats.features.region import FeatureRegion
    from graphcert._threats.nodes.region import NodeRegion
    from graphcert._threats.pairs.region import Region
    from graphcert._tuning import tune
    from graphcert._tuning.sweeping import sweep

__all__ = [
    "Certificate",
    "Dataset",
    "Defence",
    "FeatureRegion",
    "Graph",
    "GraphCertError",
    "GraphCertWarning",
    "NodeRegion",
    "Noise",
    "Partitioned",
    "Region",
    "Run",
    "Samples",
    "Smoothed",
    "Verified",
    "__version__",
    "attack",
    "datasets",
    "defend",
    "evaluate",
    "load",
    "load_defence",
    "load_run",
    "load_tasks",
    "models",
    "pairs",
    "plots",
    "sweep",
    "table",
    "tune",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "Certificate": "._results.certificate",
        "Dataset": "._graphs.dataset",
        "Defence": "._methods.defence",
        "FeatureRegion": "._threats.features.region",
        "Graph": "._graphs.graph",
        "NodeRegion": "._threats.nodes.region",
        "Noise": "._noise.noise",
        "Partitioned": "._methods.partition.partitioned",
        "Region": "._threats.pairs.region",
        "Run": "._results.run",
        "Samples": "._noise.samples",
        "Smoothed": "._methods.smoothing.smoothed",
        "Verified": "._methods.verification.verified",
        "attack": "._attacks.api",
        "datasets": ".datasets",
        "defend": "._defending.api",
        "evaluate": "._evaluation.api",
        "load": "._readers",
        "load_defence": "._methods.defence",
        "load_run": "._results.storage.reading",
        "load_tasks": "._results.tasks_folder",
        "models": ".models",
        "pairs": ".pairs",
        "plots": ".plots",
        "sweep": "._tuning.sweeping",
        "table": "._report.tables",
        "tune": "._tuning",
    },
)
