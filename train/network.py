"""The pretrained network in PyTorch. A test holds the package's kernels to it.

A GRU reads each tick's features. From its state, four heads of attention weigh the lags. For each step ahead,
a perceptron then gives gains on candidate moves and on sizes of error, so forecasts scale with the data.
"""

import torch
from torch import nn
from torch.nn.functional import silu

from streamrnn.models.forecaster.pretrained import shape
from streamrnn.models.forecaster.pretrained.features import FIRST_ABOUT, FIRST_LOCAL, FIRST_RECALLED, N_INPUTS
from streamrnn.models.forecaster.pretrained.lags import N_KEYS, N_LAGS, N_OFFSETS
from streamrnn.models.forecaster.pretrained.shape import MEDIAN, N_HEADS
from streamrnn.models.forecaster.pretrained.weights import LAYERS


def compressed(x):
    return x * torch.rsqrt(1 + x.abs())


def soft_log(x):
    return 4 * torch.exp(torch.log(x) / 8) - 4


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(N_INPUTS, shape.N_UNITS, batch_first=True)
        self.context = nn.Linear(shape.N_UNITS + N_INPUTS, shape.N_CONTEXT)
        self.embedding = nn.Linear(N_KEYS, shape.N_EMBEDDED)
        self.queries = nn.Linear(shape.N_CONTEXT, N_HEADS * (N_KEYS + shape.N_EMBEDDED))
        self.bias = nn.Linear(shape.N_CONTEXT, shape.N_FIRST_LAYER)
        self.first = nn.Linear(shape.N_STEP_INPUTS, shape.N_FIRST_LAYER, bias=False)
        self.second = nn.Linear(shape.N_FIRST_LAYER, shape.N_SECOND_LAYER)
        self.outputs = nn.Linear(shape.N_SECOND_LAYER, shape.N_OUTPUTS)
        with torch.no_grad():
            self.outputs.weight *= 0.1
            self.outputs.bias.zero_()

    def forward(self, state, inputs, keys, offsets, sizes, steps):
        """The mean and the quantiles of the move by each step, for origins with these states and records."""
        context = silu(self.context(torch.cat([state, inputs], -1)))
        keys = keys.mT
        embedded = torch.cat([keys, silu(self.embedding(keys))], -1)
        logits = self.queries(context).unflatten(-1, (N_HEADS, -1)) @ embedded.mT
        weights = torch.exp((logits - logits.amax(-1, keepdim=True)).clamp(min=-30)) + shape.LEAST_WEIGHT

        moves, *masks = steps[:, FIRST_RECALLED:].unflatten(1, (3, N_LAGS)).unbind(1)
        pooled = torch.cat([torch.ones_like(offsets[:, :1]), offsets, keys.mT[:, shape.POOLED_KEYS]], 1)
        sums = []
        for own, mask in zip(weights.chunk(2, 1), masks, strict=True):
            stats = (own[:, :, None] * pooled[:, None]).flatten(1, 2) @ mask
            moments = (own @ torch.cat([mask * moves, mask * moves**2], -1)).unflatten(-1, (2, -1))
            sums.append(torch.cat([stats.unflatten(1, (2, -1)), moments, (own**2 @ mask)[:, :, None]], 2))
        sums = torch.cat(sums, 1)  # origins, heads, sums, steps
        mass = sums[:, :, :1] + 1e-12
        shifts, stats, level, square, concentration = (sums[:, :, 1:] / mass).split(
            [N_OFFSETS, 3, 1, 1, 1], 2
        )
        variance = (square - level**2).clamp(min=0) + shape.LEAST_VARIANCE
        recalled = torch.cat([level, level + shifts], 2).flatten(1, 2)
        candidates = torch.cat([steps[:, FIRST_LOCAL:FIRST_ABOUT], recalled], 1).mT
        about_heads = soft_log(torch.cat([variance, mass, (concentration / mass).clamp(1e-3, 100)], 2)) / 2
        stats = torch.cat([about_heads, stats], 2).flatten(1, 2)
        seen = torch.cat([compressed(candidates), stats.mT, steps[:, FIRST_ABOUT:FIRST_RECALLED].mT], -1)

        hidden = silu(self.second(silu(self.first(seen) + self.bias(context)[:, None])))
        ends = shape.FIRST_GAIN, shape.FIRST_SIZE_GAIN, shape.FIRST_QUANTILE
        shares, gains, size_gains, spacing = self.outputs(hidden).tensor_split(ends, -1)
        mean = ((torch.softmax(shares, -1) + shape.FREE_GAIN * gains) * candidates).sum(-1)
        spreads = variance[:, :, 0].sqrt().mT
        sizes = torch.cat([sizes[:, None, :-1].expand(-1, spreads.shape[1], -1), spreads], -1)
        unit = (torch.exp((size_gains - 2).clamp(max=shape.LARGEST_EXPONENT)) * sizes).sum(-1, keepdim=True)
        gaps = torch.exp(spacing.clamp(max=shape.LARGEST_EXPONENT))
        below, above = -gaps[..., :MEDIAN].flip(-1).cumsum(-1).flip(-1), gaps[..., MEDIAN + 1 :].cumsum(-1)
        reach = torch.cat([below, torch.zeros_like(unit), above], -1) + spacing[..., MEDIAN, None]
        # The quantiles' loss must not move the mean, or a skewed stream's would slide towards its median.
        return mean, mean.detach()[..., None] + unit * reach

    def packed(self):
        """The weights as the package stores them. Its GRU has the candidate's recurrent weights first."""
        gru, layers = self.gru, dict(self.named_children())
        pairs = {name: (it.weight, it.bias) for name, it in layers.items() if name != "gru"}
        pairs["recurrent"] = tuple(it.roll(shape.N_UNITS, 0) for it in (gru.weight_hh_l0, gru.bias_hh_l0))
        pairs["driving"] = gru.weight_ih_l0, gru.bias_ih_l0
        pairs["first"] = self.first.weight, torch.zeros(shape.N_FIRST_LAYER)
        rows = (torch.cat([pairs[name][0].T, pairs[name][1][None]]).flatten() for name in LAYERS)
        return torch.cat(list(rows)).detach().numpy()

    def on_windows(self, batch, start):
        """Forecasts for a batch of examples, in the units of its `changes`, and the GRU's last states."""
        states, last = self.gru(batch["inputs"], start[None])
        at = torch.arange(len(states))[:, None], batch["places"]
        records = (batch[name].flatten(0, 1) for name in ("keys", "offsets", "sizes", "steps"))
        mean, quantiles = self(states[at].flatten(0, 1), batch["inputs"][at].flatten(0, 1), *records)
        scales, form = batch["scales"][..., None], batch["changes"].shape
        return scales * mean.view(form), scales[..., None] * quantiles.view(*form, -1), last[0].detach()
