"""graphcert inspect"""

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.noise import read_noise
from graphcert._cli.output import print_json, say, table


@reads_data
def inspect(data: Data, noise: options.NoiseOption = None, json: options.Json = False) -> None:
    """Show what was read and, with --noise, what each region holds."""
    from graphcert._noise.coverage import coverage, warn_of_empty_regions
    from graphcert._noise.layout import Layout

    smoothing = None if noise is None else read_noise(noise)
    dataset = data.load()
    totals = {
        "graphs": len(dataset),
        "nodes": sum(graph.num_nodes for graph in dataset),
        "edges": sum(graph.num_edges for graph in dataset),
    }
    regions = []
    if smoothing is not None:
        sizes = [Layout(smoothing.regions, graph).sizes(graph) for graph in dataset]
        warn_of_empty_regions(smoothing, sizes)
        regions = [row for row in coverage(smoothing, sizes) if row.name or row.pairs]
    anchored = smoothing is not None and smoothing.anchored
    if json:
        about = {"classes": dataset.classes, "directed": dataset.directed, "anchored": anchored}
        print_json({**totals, **about, "regions": [row._asdict() for row in regions]})
        return
    say(", ".join(f"{count:,} {what}" for what, count in totals.items()))
    say("Classes: " + ", ".join(f"{y!r} ({count:,})" for y, count in dataset.classes.items()))
    if regions:
        say()
        table(
            ["per graph" + " (anchored)" * anchored, "pairs", "edges", "added", "deleted"],
            [
                [r.name or "(no region)", *(f"{n / len(dataset):,.1f}" for n in r[1:])]
                for r in regions
            ],
        )
