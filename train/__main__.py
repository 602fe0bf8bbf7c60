"""Train the forecaster's network on simulated streams, and write the weights that the package reads.

    python -m train FOLDER [--steps N] [--seed N]

It saves to FOLDER as it goes, and carries on from there if it is run again. FOLDER/DIGEST.npy always holds
the best weights so far, which are a running average. docs/pretrained.md says how to ship them.
"""

import argparse
import copy
import io
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import huber_loss

from streamrnn.models.forecaster.pretrained.shape import LEVELS, N_UNITS
from streamrnn.models.forecaster.pretrained.weights import digest_of
from train.network import Network
from train.pool import Pool

BATCH, POOL, USES, PEAK_RATE, STEPS_BETWEEN_SAVES = 128, 60_000, 6, 3e-3, 1000
LEVEL_WEIGHTS = (
    torch.tensor([1.5, 3, 1, 1, 1, 3, 1.5]) / 12
)  # the tails' losses are small, and bands need them


def losses(network, batch, start, norms):
    """The loss, each example's errors, and the GRU's last states."""
    mean, quantiles, last = network.on_windows(batch, start * ~batch["is_first"][:, None])
    is_known, outcomes, levels = (
        ~batch["changes"].isnan(),
        batch["changes"].nan_to_num(),
        torch.tensor(LEVELS),
    )
    misses, count = outcomes[..., None] - quantiles, is_known.sum((1, 2)).clamp(min=1)
    pinball = torch.maximum(levels * misses, (levels - 1) * misses) @ LEVEL_WEIGHTS * is_known
    errors = (mean - outcomes) * is_known
    # Squares keep the mean unbiased. Floors keep a stream that is all but certain from outweighing the rest.
    scaled = errors / (norms[:, 0, None, None] + 0.02**2).sqrt()
    of_mean = huber_loss(scaled, torch.zeros_like(scaled), delta=6.0, reduction="none")
    loss = (of_mean + 0.7 * pinball / (norms[:, 1, None, None] + 0.003)).mean((1, 2))
    loss = 20 * torch.log1p(loss / 20)  # nor may one surprise outweigh a batch
    return loss.mean(), torch.stack([errors**2, pinball], -1).sum((1, 2)).detach() / count[:, None], last


def optimizers_of(network):
    matrices = [weights for weights in network.parameters() if weights.ndim == 2]
    biases = [weights for weights in network.parameters() if weights.ndim == 1]
    return [
        torch.optim.Muon(matrices, PEAK_RATE, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(biases, PEAK_RATE, betas=(0.9, 0.98), weight_decay=0),
    ]


def write_weights(network, folder):
    np.save(data := io.BytesIO(), network.packed())
    for earlier in folder.glob("*.npy"):
        earlier.unlink()
    (folder / f"{digest_of(data.getvalue())}.npy").write_bytes(data.getvalue())


def train(folder, n_steps, seed):
    torch.manual_seed(seed)
    network, file = Network(), folder / "training.pt"
    parts = [network, average := copy.deepcopy(network), *(optimizers := optimizers_of(network))]
    saved = torch.load(file) if file.exists() else {"step": 0, "streams": 0, "parts": []}
    for part, state in zip(parts, saved["parts"], strict=False):
        part.load_state_dict(state)
    pool, start, logs = Pool(POOL, seed, saved["streams"]), torch.zeros(BATCH, N_UNITS), []
    for done, step in enumerate(range(saved["step"] + 1, n_steps + 1)):
        pool.fill_to(POOL // USES + done * BATCH // USES)
        batch, streams = pool.draw(BATCH)
        # A window starts from another's last state, so the GRU learns to forget, and is safe on long streams.
        loss, errors, start = losses(network, batch, start, pool.norms[streams])
        pool.note(streams, errors)
        network.zero_grad()
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = PEAK_RATE * min(step / 200, 1, 1.3 * (1 - step / n_steps))
                optimizer.step()
        with torch.no_grad():
            for kept, weights in zip(average.parameters(), network.parameters(), strict=True):
                kept.lerp_(weights, max(0.002, 9 / (step + 8)))
        logs.append(torch.log(errors + 1e-4).mean(0))
        if step % STEPS_BETWEEN_SAVES == 0 or step == n_steps:
            states = [part.state_dict() for part in parts]
            torch.save({"step": step, "streams": pool.n_streams, "parts": states}, folder / "draft.pt")
            (folder / "draft.pt").replace(file)
            write_weights(average, folder)
            squares, pinball = np.mean(logs, axis=0)
            print(f"step {step}, {pool.n_streams} streams, {time.process_time():.0f} s: ", end="")
            print(f"log RMS error {squares / 2:.4f}, log pinball loss {pinball:.4f}", flush=True)
            logs.clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=72_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train(options.folder, options.steps, options.seed)


if __name__ == "__main__":
    main()
