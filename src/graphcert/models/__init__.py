"""The models that are certified: built-in ones, and adapters for models of your own.

A model takes a block of copies of one graph, as [`Samples`][graphcert.Samples], and gives an answer
for each copy. The copies are noisy samples under smoothing, attacked variants under verification,
and parts under a partition. A model proves nothing by itself. You hand it to `Smoothed`, `Verified`
or `Partitioned`, and that classifier gives the certificates.

# Which model to use

If you have a model already:

| you have | give |
|---|---|
| A PyTorch Geometric module | The module itself, or [`PyG`][graphcert.models.PyG] for options |
| A function of molecules or SMILES | [`Molecular`][graphcert.models.Molecular] |
| A fitted scikit-learn estimator | [`Sklearn`][graphcert.models.Sklearn] |
| A GraKeL kernel with a classifier | [`GraKeL`][graphcert.models.GraKeL] |
| Anything else that Python can call | A plain function, as described below |

If you have only data, train a built-in, or let [`defend`][graphcert.defend] choose one:

| built-in | answers for | use it for |
|---|---|---|
| `WL` | Graphs | A first try, with any proof. It reads node labels and structure |
| `Additive` | Graphs | Verifying large graphs or budgets, where degrees tell the class |
| `VertexHistogram` | Graphs | Smoothing on degrees alone, as in the paper's synthetic task |
| `Graphlet` | Graphs | Smoothing on small motifs, without labels |
| `NSPD` | Graphs | Smoothing on labelled neighbourhoods of small, sparse graphs |
| `GIN` | Graphs | Smoothing with real-valued node features. It needs PyTorch |
| `GCN` | Graphs, nodes | The paper's network, or a GNN of nodes. It needs PyTorch |
| `Morgan` | Molecules | Verifying edits of molecules. It needs RDKit |
| `Neighbours` | Nodes | Verifying any flips on a network |
| `SGC` | Nodes | Any proof on a network, without PyTorch |
| `EdgeBlind` | Graphs, nodes | The floor: it reads no edge, so no flip changes its answer |

# A plain function

Any function of `Samples` is a model.

```python
import numpy as np

from graphcert import Noise, Smoothed, datasets


def by_density(samples):
    edges = np.diff(samples.offsets)
    return np.column_stack([np.full(len(samples), 45), edges])  # A score for each class.


graphs = datasets.motifs(train=2, validation=2, test=4).test
run = Smoothed(by_density, Noise.uniform(delete=0.1)).certify(graphs, samples=200, seed=0)
```

| the task | the function returns |
|---|---|
| The class of a graph | Labels of shape (samples,), or scores of shape (samples, classes) |
| The classes of nodes | Labels (samples, nodes), or scores (samples, nodes, classes) |
| A real value | Numbers of shape (samples,) or (samples, 1) |
| Several targets | Numbers of shape (samples, targets), in the order of `dataset.tasks` |

For nodes, the first two axes may be joined into one. The highest score wins, and a tie goes to the
earlier column. Unless the labels are 0, 1, 2 and so on, name the columns with the classifier's
`classes=`. Return scores where you can: the checks see more in them than in labels, and
verification can then ask about many variants in one call.

The function must keep to these rules:

- It answers for each sample by itself, and keeps nothing from one call for the next.
- It answers on every sample, also on one without edges, and never with NaN. Verification alone
  tolerates NaN on a variant, and then leaves that graph open or unbounded.
- It is safe to call from several threads at once.
- It draws no random numbers, unless you declare `Smoothed(..., deterministic=False)`.

Where the threat removes nodes, samples differ in size, so the function gets one at a time. It is
never asked about a sample or part without nodes, which counts as the first class, or as the
value 0. A function of nodes answers for the whole graph in every sample, so it is slower than the
built-ins and than modules on the fast path, which compute only the rows that reach a target.

For a target with two classes among several targets, `certify_tasks` needs the `threshold=` above
which a function's score means the second class. Built-ins, estimators and most modules know theirs.

Under noise, the ends of a value's interval are outputs that the model gave in batches. If its
batches round, as a network's do or as a trial on 16 samples shows, the ends are moved outwards.
They move by 0.0001 of the largest output, or by 16 times the rounding that was seen if that is
more.

# What is checked before the work starts

A certificate needs answers that depend on the sample alone. So a classifier's `certify` and
`predict` first try your model on a few samples, and on sparser and denser variants of them, in
different orders and batches. None of these calls counts as a vote. A model that fails is refused
with a `GraphCertError` that lists all that was found:

- **An answer depends on the other samples in the call.** Use no statistics of the batch: fit
  scalers beforehand, and give normalisation layers `batch`.
- **An answer depends on earlier calls.** Switch caches off, and keep no running state.
- **The same sample gets different answers.** Switch dropout off, or declare
  `Smoothed(..., deterministic=False)`.
- **A model that is declared random shares one draw within a call, or reseeds in each call.** Draw
  afresh for each sample.
- **There is not one row for each sample, or a score is NaN.** Pool nodes into graphs, and handle
  graphs without edges.

Two findings give a `GraphCertWarning` instead:

- **The model never reacted to edges.** Either it ignores them, and its certificates say little; or
  it has cached a graph, and its certificates are false.
- **Stored data shows the clean edges,** as a degree among the node features does. No noise hides
  such data, so the run is anchored. Compute the data from each sample, or declare the graphs with
  `anchored=True`.

Scores may differ by rounding, which is taken to be a thousandth of their size, or 3% in half
precision. The checks can show that a model is unsound, but not that it is sound. They miss rare
randomness, and some stored features that come from the edges. The built-ins are sound by
construction and are not checked, but your subclass of a built-in is.

# Training a built-in

Every built-in has `predict` and `save`. It is trained with `fit` on graphs, or with `fit_nodes` on
the nodes of one graph. Train it for the proof that you will use:

- **For smoothing,** give `fit` the `noise` that you will certify with. A model that has seen only
  clean graphs often votes badly on noisy ones.
- **For verification,** give the `budget`. `WL`, `Additive`, `Morgan` and `Neighbours` then learn
  from each worst case. A model that is trained without one is accurate, but easy to break.
- **For a partition,** call `Partitioned(model).fit`, which trains the model on parts.

## Values and several targets

`WL`, `VertexHistogram`, `Graphlet`, `NSPD`, `Morgan`, `GCN`, `GIN` and `EdgeBlind` learn a graph's
real value if they are made with `task="value"`. `Additive` and all models of nodes learn classes
alone.

The same eight learn several targets when the graphs have `targets` and no class. The model then has
an output for each target: a value with `task="value"`, and otherwise a score that is above 0 for
the second of two classes. Unknown targets are left out of training. A target that is the same in
all training graphs gets a constant, with a warning.

A row of numbers as `y` counts as several targets, with or without gaps. If all rows are one-hot,
they could also be classes, so say which they are: make each row's position the `y`, or give the
rows as `targets`.

## The kernel models

`WL`, `VertexHistogram`, `Graphlet` and `NSPD` count substructures, and score the counts. They are
compiled, give the fastest votes, and take directed graphs. The order of the nodes does not affect
their counts. They read no node features and no edge features.

Under noise they train on up to 32 noisy copies of each graph. What scores the counts depends on
that noise, which is called heavy if `add + delete` reaches 0.5 in some region:

- **No noise, or noise that is not heavy:** a linear SVM.
- **Heavy noise whose probabilities are all 0 or 1:** the SVM also weighs a random forest on the
  counts. A vote is then slow, but one vote is enough.
- **Other heavy noise:** `WL` and `NSPD` add a forest on the node labels, unless the noise drops
  nodes. It runs once for a whole block of samples.

The forests need at least 20 training graphs. For values and several targets, a ridge or logistic
regression takes the place of the SVM. Cross-validation on the training graphs chooses its penalty,
and how its sum is scaled by the number of nodes.

## Gaps in node data

A missing number is NaN among the features, and `None` in an attribute. A model of your own gets
such gaps as they are. A built-in fills a gap with the column's mean in its training data. It fills
in 0 instead among the sparse features of a network, and, in `GCN` and `GIN` on whole graphs, in a
column that is constant or holds only 0 and 1. If a column had gaps in training, the model also
reads a mark of where they are.

Every run says which node data its model and its floor read, and which they do not.
"""

import lazy_loader

from graphcert.models._catalogue import BUILT_INS

# `__init__.pyi` lists the names. Each is imported on first use, as some need torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# A line here lets a model be trained by name, saved and loaded, and spares it the preflight.
# Messages and --help list them in this order.
_BUILT_IN_MODULES = {
    "WL": "._kernels.wl",
    "VertexHistogram": "._kernels.vertex_histogram",
    "Graphlet": "._kernels.graphlet",
    "NSPD": "._kernels.nspd",
    "GCN": "._torch.networks",
    "GIN": "._torch.networks",
    "EdgeBlind": "._floor.edge_blind",
    "Additive": "._robust.additive",
    "SGC": "._nodes.sgc",
    "Neighbours": "._nodes.neighbours",
    "Morgan": "._kernels.morgan",
}
for _name, _module in _BUILT_IN_MODULES.items():
    BUILT_INS.add(_name, f"{__name__}{_module}:{_name}")
