"""Accuracy without noise: the built-in WL against GraKeL's kernel with an SVM."""

from collections.abc import Iterator
from pathlib import Path

import grakel
import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.measure import Row
from benchmarks.paper_pipeline import adjacency
from graphcert import load, models


def rows(data: Path) -> Iterator[Row]:
    for name in ("NCI1", "Mutagenicity"):
        train, test = load(data / f"{name}.zip").split()
        known, unknown = (
            [[adjacency(g).astype(int), dict(enumerate(g.node_labels.tolist()))] for g in part]
            for part in (train, test)
        )
        kernel = grakel.WeisfeilerLehman(n_iter=3, normalize=True)
        svm = GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 10, 100]}, cv=3)
        svm.fit(kernel.fit_transform(known), [graph.y for graph in train])
        truth = np.array([graph.y for graph in test])
        theirs = svm.score(kernel.transform(unknown), truth)
        ours = np.mean(models.WL(rounds=3).fit(train).predict(test) == truth)
        yield Row(
            f"WL accuracy, {name}", f"{ours:.3f}", f"{theirs:.3f}", ours / theirs, "-2 points"
        )
