"""The prior: sampling beside PyTorch, arithmetic rates, and the default fit beside the paper's.

python benchmarks/prior.py DATA [hmc] [rates] [fit] [--paper-prior FILE]

FILE comes from paper_prior.py.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, machine, print_table, timed
from masks import scratch_mask
from paper_prior import views

import pyfoe
from pyfoe import FoEPrior, kernels
from pyfoe.base.threads import thread_count, use_threads
from pyfoe.prior import shipped
from pyfoe.prior.crops import cut_crops
from pyfoe.prior.hmc import safe_leap_size

LEAPS = 30


def torch_sampler(prior: FoEPrior, crops: np.ndarray, channels_last: bool):
    """The same trajectories, with the gradient written out, which is faster than autograd."""
    import torch
    from torch.nn import functional

    form = torch.channels_last if channels_last else torch.contiguous_format
    filters, start = (
        torch.from_numpy(array).permute(0, 3, 1, 2).contiguous(memory_format=form)
        for array in (prior.filters_, crops)
    )
    biases, alphas = torch.from_numpy(prior.biases_), torch.from_numpy(prior.alphas_)
    weighted, two = 2 * alphas[:, None, None, None] * filters, torch.tensor(2.0)
    leap = safe_leap_size(prior.experts, *crops.shape[1:3])

    def gradient(x):
        r = functional.conv2d(x, filters, biases)
        return functional.conv_transpose2d(r.div_(torch.addcmul(two, r, r)), weighted)

    def hamiltonian(x, momenta):
        energies = torch.log1p(functional.conv2d(x, filters, biases) ** 2 / 2).sum((2, 3)) @ alphas
        return energies + (momenta**2).sum((1, 2, 3)) / 2

    @torch.inference_mode()
    def sample():
        x, momenta = start.clone(), torch.randn_like(start)
        before = hamiltonian(x, momenta)
        for index in range(LEAPS):
            momenta.sub_(gradient(x), alpha=leap if index else leap / 2)
            x.add_(momenta, alpha=leap)
        momenta.sub_(gradient(x), alpha=leap / 2)
        accepted = torch.rand(len(x)).log() < before - hamiltonian(x, momenta)
        return torch.where(accepted[:, None, None, None], x, start)

    torch.set_num_threads(thread_count())
    return sample


def hmc(args: argparse.Namespace) -> None:
    prior = shipped(3)
    crops = cut_crops(views(args.data, held_out=False), 1024, 15, 15, np.random.default_rng(0))
    ours = len(crops) / best_time(partial(prior.sample, crops, 1, LEAPS))
    with use_threads(1):
        single = len(crops) / best_time(partial(prior.sample, crops, 1, LEAPS))
    rows = [["pyfoe", 1024, ours, 1.0], ["pyfoe, one thread", 1024, single, ours / single]]
    for batch in (32, 64, 128, 256, 512, 1024):
        samplers = (torch_sampler(prior, crops[:batch], last) for last in (False, True))
        rate = batch / min(best_time(sampler, 2) for sampler in samplers)
        rows.append(["PyTorch, better memory format", batch, rate, ours / rate])
    print_table(["sampler", "batch", "trajectories/s", "pyfoe is faster by"], rows)


def rates(args: argparse.Namespace) -> None:
    rng, rows, first = np.random.default_rng(0), [], kernels.active
    sizes = [(30, 5, 3), (24, 5, 1), (8, 3, 1), (12, 3, 3), (48, 7, 1), (64, 9, 3)]
    for build, (count, side, channels) in [(first, size) for size in sizes] + [
        (build, sizes[0]) for build in kernels.available() if build != first
    ]:
        kernels.select(build)
        filters = rng.normal(size=(count, side, side, channels))
        prior = FoEPrior.from_arrays(filters, None, np.ones(count))
        crops = rng.random((256, 3 * side, 3 * side, channels), np.float32)
        image = rng.random((756, 1008, channels), np.float32)
        per_patch = 4 * filters.size / 1e9
        sampling = per_patch * len(crops) * (2 * side + 1) ** 2 * (LEAPS + 1)
        rows.append([
            build, f"{count} x {side}x{side}x{channels}",
            sampling / best_time(partial(prior.sample, crops), 2),
            per_patch * 756 * 1008 / best_time(partial(prior.gradient, image)),
        ])  # fmt: skip
    kernels.select(first)
    print_table(["build", "experts", "sample, GFLOP/s", "gradient at 1008x756, GFLOP/s"], rows)


def quality(prior: FoEPrior, photos: list) -> list[float]:
    """Score matching loss, and dB after denoising and inpainting, on the photos' middles."""
    rng, denoised, filled = np.random.default_rng(0), [], []
    for index, photo in enumerate(photos):
        truth = photo[129:249, 192:312] / 255
        noisy, holes = (
            truth + rng.normal(0, 15 / 255, truth.shape),
            scratch_mask(truth.shape, index),
        )
        denoised.append(np.mean(np.square(pyfoe.denoise(noisy, 15 / 255, prior) - truth)))
        filled.append(np.mean(np.square(pyfoe.inpaint(truth, holes, prior) - truth)[holes]))
    same_test = FoEPrior.from_arrays(prior.filters_, prior.biases_, prior.alphas_)
    return [-same_test.score(photos), *(-10 * np.log10([denoised, filled]).mean(1))]


def mean_norm(prior: FoEPrior) -> float:
    return float(np.sqrt(np.square(prior.filters_).sum((1, 2, 3))).mean())


def fit(args: argparse.Namespace) -> None:
    train, test = views(args.data, held_out=False), views(args.data, held_out=True)[::2]
    priors = {"default fit": timed(lambda: FoEPrior(random_state=0).fit(train))}
    if args.paper_prior:
        priors["the paper's schedule"] = FoEPrior.load(args.paper_prior), "-"
    priors["shipped"] = shipped(3), "-"
    rows = [
        [name, seconds, mean_norm(prior), *quality(prior, test)]
        for name, (prior, seconds) in priors.items()
    ]
    print_table(["prior", "seconds", "filter norm", "loss", "denoised, dB", "inpainted, dB"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (hmc, rates, fit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)} (default: all)")
    parser.add_argument("--paper-prior", type=Path)
    args = parser.parse_args()
    print(machine(), end="\n\n")
    for name in args.parts or parts:
        parts[name](args)


if __name__ == "__main__":
    main()
