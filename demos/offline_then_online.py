"""Train a network in PyTorch, meet a plant that drifts, and recover online.

A two-layer GRU learns a simulated plant from a recording. In service the plant then loses half its gain and
grows sluggish. One copy of the network stays as it was trained, and one goes on learning. Scores are root
mean square errors, where the noise alone gives 0.03. This needs PyTorch: pip install torch
"""

import numpy as np
import torch
from kit.options import demo_parser
from kit.report import figure, plot_curve, print_row

from streamrnn import Adam
from streamrnn.integrations.torch import from_torch, to_torch

SEQUENCES, LENGTH, EPOCHS = 32, 40, 200


def plant(rng: np.random.Generator, wear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inputs and readings in the shape of `wear`, which has time first and goes from 0 to 1."""
    u, y = rng.normal(size=wear.shape), np.zeros(wear.shape)
    for t in range(1, len(y)):
        y[t] = (0.6 + 0.25 * wear[t]) * y[t - 1] + (1 - 0.5 * wear[t]) * np.tanh(u[t - 1])
    return u, y + 0.03 * rng.normal(size=y.shape)


def train_offline(rng: np.random.Generator) -> tuple[torch.nn.GRU, torch.nn.Linear]:
    X, D = (torch.tensor(it, dtype=torch.float32) for it in plant(rng, np.zeros((LENGTH, SEQUENCES, 1))))
    rnn, linear = torch.nn.GRU(1, 8, num_layers=2), torch.nn.Linear(8, 1)
    optimizer = torch.optim.Adam([*rnn.parameters(), *linear.parameters()], lr=0.02)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(linear(rnn(X)[0]), D).backward()
        optimizer.step()
    return rnn, linear


def main() -> None:
    parser = demo_parser(__doc__, ticks=12_000)
    args = parser.parse_args()
    if args.ticks < 4:
        parser.error("--ticks must be at least 4, to give each quarter one")
    rng = np.random.default_rng(args.seed)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # the network is too small to share out
    rnn, linear = train_offline(rng)

    x, d = plant(rng, np.clip(4 * np.arange(args.ticks) / args.ticks - 1, 0, 1))
    learner = from_torch(rnn, linear, optimizer=Adam(0.0003))  # gently, as it starts well trained
    squares = {"as trained": (learner.simulate(x)[:, 0] - d) ** 2}
    squares["learning online"] = (learner.run(x, d)[:, 0] - d) ** 2

    print_row("Quarter", "before", "drifting", "just after", "later")
    for name, square in squares.items():
        print_row(name, *(np.sqrt(quarter.mean()) for quarter in np.array_split(square, 4)))

    x, d = plant(rng, np.ones((1000, 1)))
    with torch.no_grad():
        print_row("back in PyTorch", np.sqrt(np.mean((to_torch(learner)(torch.tensor(x)).numpy() - d) ** 2)))

    if args.plot:
        with figure(args.plot, "A plant that drifts in the second quarter") as axes:
            for name, square in squares.items():
                plot_curve(axes, square, label=name)
            axes.set(ylabel="squared error", yscale="log")


if __name__ == "__main__":
    main()
