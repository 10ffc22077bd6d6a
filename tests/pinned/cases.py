"""What fixed seeds give: the votes, certificates, files and command output of every kind of model.

`python -m tests.pinned.cases FOLDER [CASE...]` writes them as text, to compare two checkouts with
`diff -r`. Without a folder it pins their digests anew, which is right only after a change that was
meant.
"""

import contextlib
import hashlib
import io
import json
import platform
import re
import shutil
import sys
import tempfile
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import numpy as np

import graphcert
from graphcert import NodeRegion, Noise, Partitioned, Region, Smoothed, Verified, models, pairs
from graphcert._cli import main
from graphcert._results.tally import Clock
from graphcert.models import _saving
from graphcert.models._floor import candidates
from graphcert.models._learning import linear, remembering
from tests.builders import communities, random_graph, write_npz, write_tu

PINNED = Path(__file__).with_name("digests.json")
V1 = Path(__file__).parents[1] / "fixtures/v1"
NOISE = Noise.load(V1 / "noise.toml")
GRAPHS = [
    random_graph(7 + i % 3, (0.2, 0.6)[i % 2], seed=i, y=("sparse", "dense")[i % 2])
    for i in range(24)
]
SAME_SIZE = [graph for graph in GRAPHS if graph.num_nodes == 7]


def libraries():
    """Other versions may round, sort or compile otherwise."""
    names = ("numpy", "scipy", "scikit-learn", "torch", "torch-geometric", "grakel", "pandas")
    found = {name: version(name).partition("+")[0] for name in names}
    return {"python": ".".join(platform.python_version_tuple()[:2]), **found}


def density(samples):
    return np.where(np.diff(samples.offsets) > 1.3 * samples.num_nodes, "dense", "sparse")


def _sklearn():
    from sklearn.tree import DecisionTreeClassifier

    rows = [models.Sklearn.upper_triangle(Noise.uniform().sample(g, 1))[0] for g in SAME_SIZE]
    return models.Sklearn(DecisionTreeClassifier(random_state=0).fit(rows, _labels(SAME_SIZE)))


def _grakel():
    import grakel
    from sklearn.svm import SVC

    return models.GraKeL(grakel.WeisfeilerLehman(n_iter=1), SVC(kernel="precomputed")).fit(GRAPHS)


def _pyg(fast):
    import torch

    from tests.models.pytorch.modules import Net

    module, random = Net(), np.random.default_rng(3)
    for weights in module.parameters():
        weights.data = torch.tensor(random.normal(size=weights.shape), dtype=torch.float32)
    return models.PyG(module, node_labels=[0, 1, 2], fast=fast, batch_size=64)


def _labels(graphs):
    return [graph.y for graph in graphs]


SAVED = {path.stem: path for path in sorted((V1 / "models").glob("*.safetensors"))}
MODELS = {
    "function": lambda: density,
    "sklearn": _sklearn,
    "grakel": _grakel,
    "pyg-fast": lambda: _pyg(True),
    "pyg-ordinary": lambda: _pyg(False),
    "wl": lambda: models.load(V1 / "model.safetensors"),
    **{name: lambda path=path: models.load(path) for name, path in SAVED.items()},
}


def command(*arguments):
    shown = io.StringIO()
    with (
        contextlib.redirect_stdout(shown),
        contextlib.redirect_stderr(shown),
        warnings.catch_warnings(),
    ):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            print("exit", stop.code or 0)
    return shown.getvalue()


def files(folder):
    for path in sorted(Path(folder).glob("[!.]*.*")):
        if path.suffix == ".safetensors" and "own" in (header := _saving.unpack(path)[0]):
            # A user's model has its answers there, with the last bits of this processor.
            yield (
                path.name,
                json.dumps({k: header[k] for k in header if k not in ("own", "sha256")}),
            )
        elif path.suffix == ".safetensors":
            yield path.name, hashlib.sha256(path.read_bytes()).hexdigest()
        elif path.name == "probes.json":  # Its scores hold the last bits of this processor.
            yield path.name, str([row["samples"] for row in json.loads(path.read_text())])
        elif path.name == "attacks.jsonl":  # Its lines come as they finish.
            yield path.name, "\n".join(sorted(path.read_text().splitlines()))
        else:
            yield path.name, re.sub(r"base64,[^\"]+", "", path.read_text("utf-8"))


def described(run):
    rows = [(c, c.votes, c.radius(), c.front(), c.check(1), c.capped) for c in run]
    return "\n".join(map(str, [repr(run), run, run._repr_html_(), run[0]._repr_html_(), *rows]))


def found(findings):
    return f"{findings!r}\n{findings.to_frame().to_csv()}"


def of_model(name):
    model = MODELS[name]()
    graphs = (SAME_SIZE if name == "sklearn" else GRAPHS)[: 2 if name == "grakel" else 5]
    classes = ["dense", "sparse"] if name.startswith("pyg") else None
    smoothed = Smoothed(model, NOISE, classes=classes)
    options = {"samples": 100 if name == "grakel" else 600, "seed": 7, "workers": 1}
    run = smoothed.certify(graphs, out="run", **options)
    yield "certify", described(run)
    yield "until", described(smoothed.certify(graphs, until={"other.delete": 1}, **options))
    yield "predict", str(smoothed.predict(graphs, **options))
    if name != "grakel":
        yield "attack", found(graphcert.attack(smoothed, graphs, 2, run=run, queries=20, **options))
    options = {"classes": classes, "seed": 7, "workers": 1, "queries": 200}
    yield "attack-base", found(graphcert.attack(model, graphs, 1, **options))
    yield "verify", command("verify", "run")
    yield from files("run")


def of_noises():
    noises = {
        "certain": Noise([Region("gone", pairs.touching(label=0), delete=1), Region("kept")]),
        "anchored": Noise([Region("ring", pairs.ring_edges(), delete=0.4), Region("r", flip=0.1)]),
        "blocks": Noise.blocks("label", [0, 1], add=0.1, delete=0.3),
    }
    features = [g.replace(edge_features=np.ones((len(g.edges), 1)), y=None) for g in GRAPHS[:4]]
    directed = [random_graph(6, seed=i, directed=True, y="dense") for i in range(3)]
    cases = {
        **{name: (noise, GRAPHS[:4]) for name, noise in noises.items()},
        "edge-features": (Noise.uniform(delete=0.4), features),
        "directed": (NOISE, directed),
    }
    for name, (noise, graphs) in cases.items():
        run = Smoothed(density, noise).certify(graphs, samples=500, seed=1)
        run.save(name)
        yield name, described(run) + described(graphcert.load_run(name)) + command("verify", name)
        yield from ((f"{name}-{file}", text) for file, text in files(name))
    given = graphcert.Run([graphcert.Certificate.from_bounds(NOISE, p_lower=0.99)])
    given.save("given")
    yield "given", described(given) + command("verify", "given")
    yield from ((f"given-{file}", text) for file, text in files("given"))


def of_commands():
    numbered = [graph.replace(y=int(graph.y == "dense")) for graph in GRAPHS]
    write_tu(Path("TOY"), numbered)
    shutil.copy(V1 / "noise.toml", "noise.toml")
    common = "TOY --noise noise.toml --seed 0 --samples 500 --workers 1"
    lines = [
        "inspect TOY --noise noise.toml",
        "plan --noise noise.toml --budget core=1",
        "plan --noise flip=0.01 --budget 9 --samples 100 --json",
        "train TOY --noise noise.toml --seed 0 --out wl.safetensors",
        f"certify {common} --out run --require 1:0.1",
        f"certify {common} --out run --require 1:0.1",
        f"certify {common} --out run --alpha 0.1",
        f"certify {common} --model wl.safetensors --until core=1 --json",
        f"predict {common} --model run/model.safetensors",
        "attack TOY --run run --budget 1 --budget 2 --queries 30 --samples 500 --workers 1",
        "attack TOY --run run --budget 1 --queries 30 --samples 500 --workers 1 --json",
        "verify run --json",
        "report run",
    ]
    for number, line in enumerate(lines):
        yield f"{number:02}-{line.split()[0]}", command(*line.split())
    # The model was trained here, so its file and all digests of it hold this processor's last bits.
    model = graphcert.load_run("run").settings.fingerprints["model"]
    attacks = Path("run/attacks.jsonl")
    text = attacks.read_text()
    for number, name in enumerate(dict.fromkeys(re.findall(r'"attack": "(\w+)"', text))):
        text = text.replace(name, f"attack {number}")
    attacks.write_text(re.sub(r'"fingerprint": "\w+"', "", text))
    for name, text in files("run"):
        if not name.endswith(".safetensors"):
            yield name, re.sub(rf"{model[:12]}\w*", "", text)


def edge_counts(samples):
    return np.diff(samples.offsets).astype(float)


def two_columns(samples):
    return np.column_stack([edge_counts(samples) / 2, edge_counts(samples) - 9.5])


def odd_neighbours(samples):
    """For each node, whether it has an odd neighbour more than it has even ones."""
    rows = np.zeros((len(samples), samples.num_nodes), int)
    sample = np.repeat(np.arange(len(samples)), np.diff(samples.offsets))
    for u, v in (samples.edges.T, samples.edges.T[::-1]):
        np.add.at(rows, (sample, u), v.astype(int) % 2 * 2 - 1)
    return np.where(rows > 0, "a", "b")


def by_proof(proof, model, regions, budget, classes):
    """A classifier, and the options of its `certify` and its `predict`."""
    if proof == "smoothing":
        return Smoothed(model, regions, classes=classes), *[{"samples": 400, "seed": 3}] * 2
    if proof == "partition":
        by = "pairs" if budget == 1 else "nodes"
        return Partitioned(model, regions, parts=5, by=by, classes=classes), {}, {}
    return Verified(model, regions, classes=classes), {"budget": budget}, {}


def of_task(task, proof):
    """Models that only count, and no floor, so that no last bit depends on the processor."""
    graphs, regions, budget = GRAPHS[:5], Noise.uniform(add=0.02, delete=0.4), 1
    if task == "value":
        data, model, suffix = [[g.replace(y=g.num_nodes) for g in graphs]], edge_counts, "_values"
    elif task == "tasks":
        targets = ({"size": g.num_nodes / 2, "dense": g.y == "dense"} for g in graphs)
        data = [[g.replace(y=None, targets=t) for g, t in zip(graphs, targets, strict=True)]]
        model, suffix = two_columns, "_tasks"
    elif task == "node":
        data = [communities(16, classes=("a", "b")), range(5)]
        model, suffix = odd_neighbours, "_nodes"
    else:
        data = [[g.replace(node_ids=range(g.num_nodes)) for g in graphs]]
        model, suffix = density, ""
    if task == "attacked":
        regions = Noise([Region("edges", delete=0.2), NodeRegion("nodes", drop=0.5)])
        budget = {"nodes.delete": 1}
    classes = ["dense", "sparse"] if model is density else None
    classifier, certifying, predicting = by_proof(proof, model, regions, budget, classes)
    cut = {"threshold": 0} if task == "tasks" else {}
    done = getattr(classifier, f"certify{suffix}")(*data, out="run", workers=1, **certifying, **cut)
    for name, run in done.items() if task == "tasks" else [("run", done)]:
        yield f"{name}-frame", run.to_frame().to_csv()
        yield f"{name}-text", f"{run!r}\n{run}\n{run._repr_html_()}\n{run[0]._repr_html_()}"
    yield "predict", str(getattr(classifier, f"predict{suffix}")(*data, **predicting))
    yield "table", str(graphcert.table(done))
    yield "verify", command("verify", "run") + command("verify", "run", "--json")
    for folder in sorted({path.parent for path in Path("run").rglob("*.json")}):
        yield from ((f"{folder.name}-{name}", text) for name, text in files(folder))


def converged(*arguments, estimator=linear._estimator):
    """At its usual tolerance, where a solver stops depends on the processor's BLAS kernel."""
    return estimator(*arguments).set_params(tol=1e-12)


def of_experiment(task, proof):
    """The command, which splits, trains and adds the floor. Figures are cut to four digits."""
    edges = [f"g{i},{u},{v}" for i, graph in enumerate(GRAPHS) for u, v in graph.edges]
    rows = [f"g{i},{g.y},{g.num_nodes + i % 2 / 2},{int(i % 3 == 0)}" for i, g in enumerate(GRAPHS)]
    Path("edges.csv").write_text("\n".join(["graph,source,target", *edges]))
    Path("ys.csv").write_text("\n".join(["graph,kind,size,third", *rows]))
    write_npz(Path("town.npz"), communities(30))
    data = {
        "class": "edges.csv --labels ys.csv --targets kind --folds 2",
        "value": "edges.csv --labels ys.csv --targets size --task value",
        "tasks": "edges.csv --labels ys.csv --targets kind,third --folds 2",
        "node": "town.npz --task node --per-class 4 --limit 5",
    }[task]
    options = {"smoothing": "--samples 300", "partition": "--parts 3", "verification": ""}[proof]
    line = f"certify {data} --method {proof} {options} --budget 1 --seed 0 --workers 1 --out run"
    # The floor is the same under each proof, so one pins it with all its trees.
    with (
        mock.patch.object(candidates, "_TREES", candidates._TREES if proof == "partition" else 10),
        mock.patch.object(linear, "_estimator", converged),
    ):
        for name, each in {"text": line, "json": f"{line} --json", "verify": "verify run"}.items():
            yield name, re.sub(r"(\.\d{4})\d+", r"\1", command(*each.split()))


def of_training():
    """Not pinned: the weights hold the last bits of this processor."""
    for name in ("WL", "VertexHistogram", "Graphlet", "NSPD", "EdgeBlind", "GCN", "GIN"):
        model = getattr(models, name)(**({"epochs": 3} if name in ("GCN", "GIN") else {}))
        model.fit(GRAPHS, noise=NOISE, seed=0).save(f"{name}.safetensors")
    yield from files(".")
    tuning = graphcert.tune(GRAPHS * 2, budget=1, trials=4, samples=500, workers=1)
    yield "tune", f"{tuning.noise!r} {tuning.validation_score} {tuning.edge_shares}"


PROOFS = ("smoothing", "partition", "verification")
CASES = {
    **{name: lambda name=name: of_model(name) for name in MODELS},
    "noises": of_noises,
    "commands": of_commands,
    **{
        f"{task}-{proof}": partial(of_task, task, proof)
        for task in ("class", "value", "tasks", "node", "attacked")
        for proof in PROOFS
    },
    **{
        f"command-{task}-{proof}": partial(of_experiment, task, proof)
        for task in ("class", "value", "tasks", "node")
        for proof in PROOFS
    },
}


def texts(case):
    """Each output of a case, without what the machine and the versions of libraries decide."""
    remembering._results.clear()  # Another case may have had fewer trees.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        warnings.catch_warnings(),
        # A report settles radii for as long as its clock allows, and so differs on a slow machine.
        mock.patch.object(Clock, "check"),
    ):
        warnings.simplefilter("ignore")
        return {name: _VERSIONS.sub("", text.replace(folder, "")) for name, text in case()}


_VERSIONS = re.compile(r'(graphcert|python|numba)(": "| )\d+\.\d+[\w.]*')


def digests(case):
    return {name: hashlib.sha256(t.encode()).hexdigest()[:12] for name, t in texts(case).items()}


if __name__ == "__main__":
    if len(sys.argv) == 1:
        pinned = {"libraries": libraries(), **{name: digests(c) for name, c in CASES.items()}}
        PINNED.write_text(json.dumps(pinned, indent=1) + "\n")
        sys.exit()
    every = {**CASES, "training": of_training}
    for name in sys.argv[2:] or every:
        (folder := Path(sys.argv[1]).resolve() / name).mkdir(parents=True, exist_ok=True)
        for part, text in texts(every[name]).items():
            (folder / part).write_text(text, "utf-8")
