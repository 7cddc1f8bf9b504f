"""Train the renderer's networks with PyTorch, and write them to pyfoe/weights.

    python scripts/train_renderer.py DATA WORK costs
    python scripts/train_renderer.py DATA WORK quick_costs
    python scripts/train_renderer.py DATA WORK blend

The first two stages learn the layers' data costs, by a full and a small network. The last, which
depends on the first, learns the photos' blending weights together with the guided experts.
WORK takes about 15 GB of training pairs.
"""

import argparse
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import renderer_pairs as pairs
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyfoe import kernels
from pyfoe.base.storage import save_archive
from pyfoe.candidates import blending
from pyfoe.candidates.renderer import LEVELS
from pyfoe.kernels.network import FORMAT_VERSION, KIND, WEIGHTS, Network, trim
from pyfoe.prior.guided import descend, offsets_of

N_LAYERS = len(LEVELS)
N_EXPERTS = 16


class Layer(nn.Module):
    """A trainable `FilterBank`. Its filters are rows of a matrix, as the optimiser wants."""

    def __init__(self, inputs: int, outputs: int, size: int, dilation: int, gain: float) -> None:
        super().__init__()
        self.shape, self.dilation = (outputs, size, size, inputs), dilation
        self.shrink = ((size - 1) * dilation,) * 2
        taps = size * size * inputs
        self.weight = nn.Parameter(torch.randn(outputs, taps) * gain / taps**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, planes: Tensor, rectify: bool = False) -> Tensor:
        filters = self.weight.view(self.shape).permute(0, 3, 1, 2).to(planes.dtype)
        out = functional.conv2d(planes, filters, self.bias.to(planes.dtype), 1, 0, self.dilation)
        return out.relu_() if rectify else out


class Trainable(nn.Module):
    """A `Network` of such layers. A dilation of 0 stands for a 1x1 layer."""

    def __init__(self, inputs: int, width: int, dilations: Sequence[int], outputs: int) -> None:
        super().__init__()
        widths = [inputs, *[width] * (len(dilations) - 1), outputs]
        gains = [1.2, *[0.5] * (len(dilations) - 2), 0.05]
        self.layers = nn.ModuleList(
            Layer(widths[i], widths[i + 1], 3 if dilation else 1, dilation or 1, gains[i])
            for i, dilation in enumerate(dilations)
        )
        self.network = Network(list(self.layers))

    def forward(self, planes: Tensor) -> Tensor:
        return self.network.valid(
            planes.to(torch.bfloat16, memory_format=torch.channels_last)
        ).float()

    def save(self, name: str, **others: Tensor) -> None:
        for index, layer in enumerate(self.layers):
            others[f"filters_{index}"] = layer.weight.view(layer.shape)
            others[f"biases_{index}"] = layer.bias
        header = {"dilations": [layer.dilation for layer in self.layers]}
        arrays = {key: tensor.detach().numpy() for key, tensor in others.items()}
        save_archive(WEIGHTS / f"{name}.npz", KIND, FORMAT_VERSION, header, arrays)


class Costs(nn.Module):
    make = staticmethod(pairs.for_costs)
    crop, batch, shares = 64, 10, (1.0,)

    def __init__(self, name: str, width: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.name = name
        self.net = Trainable(N_LAYERS * kernels.stereo.N_LAYER_MEASURES, width, dilations, N_LAYERS)
        self.margin = self.net.network.margin

    def forward(self, planes: Tensor) -> list[Tensor]:
        change = self.net(planes[:, 6 + 4 * N_LAYERS :])
        known = trim(planes[:, 6 : 6 + 4 * N_LAYERS], change).float().contiguous()
        probabilities = (known[:, :N_LAYERS] + change.contiguous()).softmax(1)
        colors = known[:, N_LAYERS:].unflatten(1, (N_LAYERS, 3))
        return [(colors * probabilities[:, :, None]).sum(1)]

    def save(self) -> None:
        self.net.save(self.name)


class Blend(nn.Module):
    make = staticmethod(pairs.for_blend)
    crop, batch, shares = 64, 6, (0.2, 0.8)  # the blend must stand without the experts too

    def __init__(self) -> None:
        super().__init__()
        self.weights = Trainable(blending.N_PHOTO_FEATURES, 16, (0, 0, 0), blending.N_BLENDS)
        outputs = N_EXPERTS + blending.N_DIFFERENCES
        self.offsets = Trainable(blending.N_GUIDES, 32, (0, 1, 2, 3, 1, 0), outputs)
        experts = torch.randn(N_EXPERTS, 3, 3, 3) * 0.2
        experts[:3] = 0
        experts[:3, 1, 1] = 0.3 * torch.eye(3)  # three start as the colour of a single pixel
        self.experts = nn.Parameter(experts)
        self.log_alphas = nn.Parameter(torch.tensor([3.5] * 3 + [-1.0] * (N_EXPERTS - 3)))
        self.log_steps = nn.Parameter(torch.tensor([0.0, -1.0]))
        self.log_pull = nn.Parameter(torch.tensor(-2.0))
        self.margin = self.offsets.network.margin + 4

    def forward(self, planes: Tensor) -> list[Tensor]:
        count, n_hints = pairs.N_PHOTOS, 3 * blending.N_HINTS + blending.N_FACTS
        sizes = [3, 3, 3, n_hints, 4 * count, blending.N_PHOTO_FEATURES * count]
        _, *shared, features = planes.split(sizes, 1)
        evidence = blending.Evidence(*(part.float() for part in shared), features)
        scores = self.weights(features.unflatten(1, (count, -1)).flatten(0, 1))
        colors, shares = evidence.photos.unflatten(1, (count, 4)).split([3, 1], 2)
        odds = scores.unflatten(0, (-1, count)).clamp(-30, 30).exp() * (shares + 1e-9)
        shifts = odds / odds.sum(1, True) - shares / shares.sum(1, True)
        changes = [(colors * shift[:, :, None]).sum(1) for shift in shifts.unbind(2)]
        picture, guides = blending.picture_and_guides(torch.cat, evidence, changes)
        field = self.field()
        filters = field["experts"].permute(0, 3, 1, 2)
        flipped = (filters * field["alphas"][:, None, None, None]).flip(2, 3).transpose(0, 1)
        analysis = partial(functional.conv2d, weight=filters)
        synthesis = partial(functional.conv2d, weight=flipped)
        offsets = offsets_of(guides, self.offsets(guides), N_EXPERTS, analysis)
        change = descend(offsets, analysis, synthesis, field["steps"], field["pull"])
        return [trim(picture, change), trim(picture, change) + change]

    def field(self) -> dict[str, Tensor]:
        """The experts, for intensities from 0 to 1."""
        return {
            "experts": 10 * self.experts,
            "alphas": self.log_alphas.exp(),
            "steps": 2e-3 * self.log_steps.exp(),
            "pull": 500 * self.log_pull.exp(),
        }

    def save(self) -> None:
        self.weights.save("blend")
        self.offsets.save("experts", **self.field())


class Crops:
    """Random crops, more often where the starting picture is wrong."""

    def __init__(self, views: list[np.ndarray], size: int) -> None:
        self.views, self.size, self.rng = views, size, np.random.default_rng(0)
        self.errors, self.odds = [], []
        for view in views:
            pictures = torch.from_numpy(view[..., :6].astype(np.float32))
            error = (pictures[..., :3] - pictures[..., 3:]).square().mean(-1)
            self.errors.append(max(float(error.mean()), 3e-4))
            odds = (functional.avg_pool2d(error[None], 16)[0] + 1e-6).numpy() ** 0.35
            self.odds.append(odds.astype(float) / odds.sum(dtype=float))
        self.shares = np.sqrt([view[..., 0].size for view in views])

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Crops (count, channels, size, size), and the typical squared error of each one's view."""
        chosen = self.rng.choice(len(self.views), count, p=self.shares / self.shares.sum())
        crops = np.stack([self._crop(index) for index in chosen])
        errors = torch.tensor([self.errors[index] for index in chosen])
        return torch.from_numpy(crops).permute(0, 3, 1, 2), errors[:, None, None, None]

    def _crop(self, index: int) -> np.ndarray:
        view, odds = self.views[index], self.odds[index]
        cell = np.unravel_index(self.rng.choice(odds.size, p=odds.ravel()), odds.shape)
        corner = 16 * np.array(cell) + self.rng.integers(16, size=2) - self.size // 2
        rows, columns = (
            np.arange(start, start + self.size).clip(0, side - 1)[:: self.rng.choice([1, -1])]
            for start, side in zip(corner, view.shape, strict=False)
        )
        index = rows[:, None] * view.shape[1] + columns
        return view.reshape(-1, view.shape[2]).take(index.T if self.rng.integers(2) else index, 0)


def loss_of(picture: Tensor, truth: Tensor, typical: Tensor) -> Tensor:
    """A squared error that forgives outliers, plus the structure term of SSIM."""
    truth = trim(truth, picture).float().contiguous()
    error = picture - truth
    a, b = picture.mean(1, True), truth.mean(1, True)
    means = functional.avg_pool2d(torch.cat([a, b, a * a + b * b, (a - b) ** 2], 1), 6, 3)
    a, b, squares, apart = means.unbind(1)
    structure = (apart - (a - b) ** 2) / (squares - a * a - b * b + 9e-4)
    return 10 * ((error.square() / typical + 25).sqrt() - 5).mean() + 4 * structure.mean()


@torch.no_grad()
def validate(model: Costs | Blend, views: list[np.ndarray]) -> np.ndarray:
    """PSNR of each view (columns) before the model and after each of its stages (rows)."""
    scores = []
    for view in views:
        planes = torch.from_numpy(np.pad(view, [(model.margin,) * 2] * 2 + [(0, 0)], "edge"))
        truth, start = torch.from_numpy(view[..., :6].astype(np.float32)).permute(2, 0, 1).split(3)
        pictures = [start, *model(planes.permute(2, 0, 1)[None])]
        scores.append([-10 * (p.clamp(0, 1) - truth).square().mean().log10() for p in pictures])
    return np.array(scores).T


def train(model: Costs | Blend, crops: Crops, steps: int, checks: list[np.ndarray]) -> None:
    networks = [module for module in model.modules() if isinstance(module, Trainable)]
    hidden = [layer.weight for network in networks for layer in network.layers[:-1]]
    others = [p for p in model.parameters() if not any(p is matrix for matrix in hidden)]
    optimizers = [
        torch.optim.Muon(hidden, 0.015, weight_decay=0.01),
        torch.optim.Adam(others, 3e-3, (0.9, 0.99)),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: min((t + 1) / 50, 1 - t / steps))
        for optimizer in optimizers
    ]

    @torch.compile
    def loss(planes: Tensor, typical: Tensor) -> Tensor:
        pictures = zip(model.shares, model(planes), strict=True)
        return sum(share * loss_of(picture, planes[:, :3], typical) for share, picture in pictures)

    for step in range(1, steps + 1):
        model.zero_grad()
        loss(*crops.draw(model.batch)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        if step in (100, steps) or step % 2500 == 0:
            print(f"step {step}, {time.process_time():.0f} s", flush=True)
            print(validate(model, checks).round(2), flush=True)


def main() -> None:
    stages = {
        "costs": (partial(Costs, "costs", 32, (0, 1, 2, 4, 1, 0)), 7500),
        "quick_costs": (partial(Costs, "quick_costs", 16, (0, 1, 3, 0)), 2000),
        "blend": (Blend, 11_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("stage", choices=stages)
    parser.add_argument("--steps", type=int)
    args = parser.parse_args()
    kind, steps = stages[args.stage]
    torch.manual_seed(0)
    model = kind()
    views, checks = (
        pairs.stored(args.data, plan, model.make, args.work / type(model).__name__.lower())
        for plan in (pairs.TRAINING, pairs.VALIDATION)
    )
    train(model, Crops(views, model.crop), args.steps or steps, checks)
    model.save()


if __name__ == "__main__":
    main()
