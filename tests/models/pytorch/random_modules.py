"""Parts that the fast path supports, and modules that are put together from them."""

import torch
from torch.nn import Linear, Module, ModuleList, ReLU, Sequential, functional
from torch_geometric import nn, utils

W = 4


class Part(Module):
    """`function(part, x, data)`, with any layers and weights of its own."""

    def __init__(self, function, **held):
        super().__init__()
        self.function = function
        for name, value in held.items():
            setattr(self, name, value)

    def forward(self, x, data):
        return self.function(self, x, data)


def part(function, **makers):
    return lambda: Part(function, **{name: make() for name, make in makers.items()})


def conv(make):
    return part(lambda m, x, d: m.conv(x, d.edge_index), conv=make)


def with_bonds(make):
    return part(lambda m, x, d: m.conv(x, d.edge_index, d.edge_attr), conv=make)


def weighted(make):
    return part(lambda m, x, d: m.conv(x, d.edge_index, d.edge_attr[:, 0].exp()), conv=make)


def weight(*shape):
    return lambda: torch.nn.Parameter(torch.randn(shape) / 2)


def mlp(inputs=W, outputs=W):
    return Sequential(Linear(inputs, W), ReLU(), Linear(W, outputs))


class Gated(nn.MessagePassing):
    def __init__(self, aggr, flow="source_to_target"):
        super().__init__(aggr=aggr, flow=flow)
        self.gate = Linear(2 * W + 2, W)

    def forward(self, x, edge_index, edge_attr):
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_i, x_j, edge_attr):
        return self.gate(torch.cat([x_i, x_j, edge_attr], dim=-1)).sigmoid() * x_j


def by_hand(m, x, d):
    row, col = d.edge_index
    out = torch.zeros_like(x).index_add_(0, col, x[row] * x[col].sigmoid())
    return out / (1 + utils.degree(row, x.size(0))).unsqueeze(1)


def largest_by_hand(include_self):
    def function(m, x, d):
        index = d.edge_index[1, :, None].expand(-1, W)
        messages = x[d.edge_index[0]] - 1
        return x.scatter_reduce(0, index, messages, "amax", include_self=include_self)

    return part(function)


def both_ways(m, x, d):
    return m.forth(x, d.edge_index) - m.back(x, d.edge_index.flip(0))


def loops_twice(m, x, d):
    index, bonds = utils.add_self_loops(d.edge_index, d.edge_attr, 0.5, x.shape[0])
    return m.conv(x, index, bonds)


def only_loops(m, x, d):
    loop = d.edge_index[0] == d.edge_index[1]
    bonds = utils.scatter(d.edge_attr[loop], d.edge_index[0][loop], 0, d.num_nodes)
    return x + bonds.repeat(1, 2)


def in_place(m, x, d):
    y = x.clone()
    y *= 2
    y[:, :]  # A view that is never read.
    return functional.leaky_relu_(y.add_(x, alpha=0.5)) - x


def pna():
    kinds = ["mean", "min", "max", "var"], ["identity", "amplification", "attenuation"]
    return nn.PNAConv(W, W, *kinds, torch.tensor([1, 3, 2]), edge_dim=2, towers=2)


LAYERS = {
    "gcn": conv(lambda: nn.GCNConv(W, W)),
    "gcn, improved": conv(lambda: nn.GCNConv(W, W, improved=True)),
    "gcn, reversed": conv(lambda: nn.GCNConv(W, W, flow="target_to_source")),
    "gcn, weighted": weighted(lambda: nn.GCNConv(W, W)),
    "gin": conv(lambda: nn.GINConv(mlp(), eps=0.2)),
    "sage": conv(lambda: nn.SAGEConv(W, W)),
    "sage, max": conv(lambda: nn.SAGEConv(W, W, aggr="max", project=True)),
    "sage, several": conv(lambda: nn.SAGEConv(W, W, aggr=["sum", "min", "softmax"])),
    "graph, weighted": weighted(lambda: nn.GraphConv(W, W, aggr="mean")),
    "gine": with_bonds(lambda: nn.GINEConv(mlp(), edge_dim=2)),
    "gat": conv(lambda: nn.GATConv(W, 2, heads=2)),
    "gat, no loops": with_bonds(lambda: nn.GATConv(W, W, add_self_loops=False, edge_dim=2)),
    "gatv2": with_bonds(lambda: nn.GATv2Conv(W, W, heads=2, concat=False, edge_dim=2)),
    "transformer": with_bonds(lambda: nn.TransformerConv(W, 2, 2, beta=True, edge_dim=2)),
    "pna": with_bonds(pna),
    "nn": with_bonds(lambda: nn.NNConv(W, W, mlp(2, W * W), aggr="mean")),
    "edge": conv(lambda: nn.EdgeConv(mlp(2 * W))),
    "sg": conv(lambda: nn.SGConv(W, W, K=2)),
    "gated, max": with_bonds(lambda: Gated("max")),
    "gated, reversed": with_bonds(lambda: Gated("mean", "target_to_source")),
    "by hand": part(by_hand),
    "largest by hand": largest_by_hand(False),
    "largest with its own": largest_by_hand(True),
    "both ways": part(both_ways, forth=lambda: nn.SAGEConv(W, W), back=lambda: nn.GCNConv(W, W)),
    "loops twice": part(loops_twice, conv=lambda: Gated("sum")),
    "only loops": part(only_loops),
}

ROWS = {
    "relu": part(lambda m, x, d: x.relu()),
    "gelu": part(lambda m, x, d: functional.gelu(x, approximate="tanh")),
    "arithmetic": part(lambda m, x, d: 1 - x.abs() ** 2 / (2 + x.square()) * m.w, w=weight(1, W)),
    "where": part(lambda m, x, d: torch.where(x > 0, x, x.expm1()).clamp(max=2)),
    "in place": part(in_place),
    "batch norm": part(lambda m, x, d: m.norm(x), norm=lambda: nn.BatchNorm(W)),
    "layer norm": part(
        lambda m, x, d: m.norm(x + m.w), norm=lambda: torch.nn.LayerNorm(W, 0.1), w=weight(W)
    ),
    "normalize": part(lambda m, x, d: functional.normalize(x + 3, dim=-1)),
    "prelu": part(lambda m, x, d: m.act(x), act=lambda: torch.nn.PReLU(W)),
    "softmax": part(lambda m, x, d: x.view(-1, 2, 2).softmax(-1).transpose(1, 2).flatten(1)),
    "halves": part(lambda m, x, d: torch.cat(x.chunk(2, 1)[::-1], 1)[:, [1, 0, 3, 2]]),
    "product": part(lambda m, x, d: x @ m.w.t().tanh(), w=weight(W, W)),
    "centred": part(lambda m, x, d: x - x.mean(1, keepdim=True) + x.max(dim=1).values[:, None]),
    "gru": part(lambda m, x, d: m.cell(x, x.tanh()), cell=lambda: torch.nn.GRUCell(W, W)),
    "embedding": part(lambda m, x, d: x + m.table(d.kind), table=lambda: torch.nn.Embedding(2, W)),
    "one hot": part(
        lambda m, x, d: x * functional.one_hot(d.kind, W).float() + m.w[d.kind], w=weight(2, W)
    ),
    "dropout": part(lambda m, x, d: functional.dropout(x, 0.5, m.training)),
}


def attentive(m, x, d):
    """AttentiveFP's readout: each graph is a node that all of its own send to."""
    index = torch.stack([torch.arange(d.batch.size(0)), d.batch])
    return m.conv((x, nn.global_mean_pool(x, d.batch)), index)


def centred_pool(m, x, d):
    return nn.global_max_pool(x - nn.global_mean_pool(x, d.batch)[d.batch], d.batch, d.num_graphs)


def pooling(make):
    return part(lambda m, x, d: m.pool(x, d.batch), pool=make)


READOUTS = {
    "sum": pooling(lambda: nn.global_add_pool),
    "mean": pooling(nn.MeanAggregation),
    "max": pooling(lambda: nn.global_max_pool),
    "min": pooling(nn.MinAggregation),
    "several": pooling(lambda: nn.aggr.MultiAggregation(["mean", "max", "var"], mode="sum")),
    "attention": pooling(lambda: nn.aggr.AttentionalAggregation(Linear(W, 1))),
    "attentive": part(attentive, conv=lambda: nn.GATConv(W, W, add_self_loops=False)),
    "centred": part(centred_pool),
}

JUMPS = {
    "last": lambda xs: xs[-1],
    "sum": lambda xs: torch.stack(xs).sum(0),
    "max": lambda xs: torch.stack(xs, dim=-1).max(dim=-1)[0],
}


class Assembled(Module):
    """`blocks` are the name of a layer, that of a function of rows, and whether to skip round."""

    def __init__(self, blocks, jump, readout):
        super().__init__()
        self.embed, self.head = Linear(3, W), Linear(W, 3)
        self.parts = ModuleList(ModuleList([LAYERS[a](), ROWS[b]()]) for a, b, _ in blocks)
        self.skips, self.jump = [skip for *_, skip in blocks], JUMPS[jump]
        self.readout = READOUTS[readout]()

    def forward(self, data):
        xs = [self.embed(data.x)]
        for (layer, rows), skip in zip(self.parts, self.skips, strict=True):
            x = rows(layer(xs[-1], data), data)
            xs.append(x + xs[-1] if skip else x)
        return self.head(self.readout(self.jump(xs), data))
