"""Train a small graph network twice, and compare the weights bit for bit.

    python examples/graph_network.py

Each layer adds up the features of a node's neighbours. On a GPU, `index_add_` does so in another
order each time. Torch's deterministic mode fixes the order. With `segment_sum` the order does not
matter, so the weights are the same even when the edges are listed in another one.
"""

import argparse
import os
import statistics
import time

import torch

import reducelab

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # the deterministic mode asks for it


def with_index_add(sources, targets, nodes):
    return lambda h: torch.zeros_like(h).index_add_(0, targets, h.index_select(0, sources))


def with_segment_sum(sources, targets, nodes):
    by_source, by_target = reducelab.Segments(sources, nodes), reducelab.Segments(targets, nodes)

    class Neighbours(torch.autograd.Function):
        """The gradient of a gather is a scatter too, and torch's own would use atomics."""

        @staticmethod
        def forward(ctx, h):
            return reducelab.segment_sum(h.index_select(0, sources), by_target)

        @staticmethod
        def backward(ctx, grad):
            return reducelab.segment_sum(grad.index_select(0, targets), by_source)

    return Neighbours.apply


def train(way, edges, args):
    """The weights after training, and the median time of a step."""
    torch.manual_seed(0)
    features, wanted = torch.randn(2, args.nodes, args.width).to(args.device)
    layers = torch.nn.ModuleList(torch.nn.Linear(args.width, args.width) for _ in range(3))
    optimizer = torch.optim.Adam(layers.to(args.device).parameters())
    add_neighbours, times = way(*edges, args.nodes), []
    degrees = add_neighbours(torch.ones(args.nodes, 1, device=args.device)).clamp(min=1)
    for _ in range(args.steps):
        began, h = time.perf_counter(), features
        for layer in layers:
            h = h + torch.tanh(add_neighbours(layer(h)) / degrees)
        loss = torch.nn.functional.mse_loss(h, wanted)
        optimizer.zero_grad(), loss.backward(), optimizer.step()
        loss.item()  # which waits for the device
        times.append(time.perf_counter() - began)
    return torch.nn.utils.parameters_to_vector(layers.parameters()), statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    for name, default in {"nodes": 50_000, "edges": 1_000_000, "width": 64, "steps": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()

    torch.manual_seed(1)
    # A few nodes have many edges, as in a social or a citation graph.
    edges = (torch.rand(2, args.edges) ** 3 * args.nodes).long().to(args.device)
    shuffled = edges[:, torch.randperm(args.edges)]
    print(f"{'':<26}{'ms a step':>10}  weights that differ: run again, edges shuffled")
    for name, way, deterministic in [
        ("index_add_", with_index_add, False),
        ("index_add_, deterministic", with_index_add, True),
        ("reducelab.segment_sum", with_segment_sum, False),
    ]:
        torch.use_deterministic_algorithms(deterministic)
        (first, seconds), *others = (train(way, each, args) for each in (edges, edges, shuffled))
        again, reordered = (int((weights != first).sum()) for weights, _ in others)
        print(f"{name:<26}{1000 * seconds:>10.2f}{again:>32,}{reordered:>16,}", flush=True)


if __name__ == "__main__":
    main()
