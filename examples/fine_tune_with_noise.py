"""Fine-tune a model with noise in your own loop: python examples/fine_tune_with_noise.py

A model that has seen only clean graphs votes badly under heavy noise, and it is heavy noise that
certifies large budgets.
"""

import torch
from certify_pyg_model import pyg_data, train_one_epoch, trained_module

from graphcert import Graph, Noise, Smoothed

EPOCHS = 20
noise, budget = Noise.uniform(add=0.01, delete=0.6), {"delete": 3}
train, test = pyg_data()
module = trained_module(train)


def certified_accuracy():
    return Smoothed(module, noise).certify(test, samples=10_000, seed=0).certified_accuracy(budget)


print("Before:", certified_accuracy())

# A fresh copy of each graph for each epoch. Samples carry no label, so it is put back.
copies = [noise.sample(Graph.from_pyg(data), EPOCHS, seed=i).pyg() for i, data in enumerate(train)]
optimiser = torch.optim.Adam(module.parameters(), lr=0.02)
for epoch in range(EPOCHS):
    noisy = [own[epoch].update({"y": data.y}) for own, data in zip(copies, train, strict=True)]
    train_one_epoch(module, optimiser, noisy)

print("After:", certified_accuracy())
