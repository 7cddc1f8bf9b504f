"""Plain NumPy versions of the kernels that match and warp photos, and random inputs for them."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from pyfoe.candidates.placement import DepthMap, Placed


def random_photos(rng, count, scale, offset):
    """Photos of 40x30 texels that show the plane point (x, y) near scale * (x, y) + offset."""
    photos = []
    for _ in range(count):
        channels = ndimage.gaussian_filter(rng.random((30, 40, 4)), (1.5, 1.5, 0))
        channels = (128 + 900 * (channels - 0.5)).clip(1, 255).astype(np.uint8)
        channels[[0, -1], :, 3] = channels[:, [0, -1], 3] = 0
        matrix = np.array([[scale, 0, offset[0], 0], [0, scale, offset[1], 0], [0, 0, 1, 0]], float)
        matrix += rng.normal(size=(3, 4)) * [[0, 0, 1, 4], [0, 0, 1, 4], [0, 0, 0.02, 0.05]]
        surface = rng.uniform(0.2, 0.8, (15, 20)) * rng.choice([1, 1, 1, -1, 0], (15, 20))
        depth = DepthMap(surface.astype(np.float32), 0.15)
        texture = channels.view("<u4")[..., 0]
        photos.append(Placed(texture, depth, matrix, rng.normal(size=3), 1.2, rng.uniform(0.3, 1)))
    return photos


def unpack(texels):
    return np.ascontiguousarray(texels).view(np.uint8).reshape(*texels.shape, 4).astype(float)


def nearest(table, x, y):
    rows, columns = (
        np.floor(v + 0.5).clip(0, size - 1).astype(int)
        for v, size in zip((y, x), table.shape, strict=False)
    )
    return table[rows, columns]


def bilinear(texels, x, y):
    planes = np.moveaxis(unpack(texels), -1, 0) / 255
    return np.array([ndimage.map_coordinates(p, [y, x], order=1, mode="nearest") for p in planes])


def project(matrix, x, y, q):
    u, v, w = (row[0] * x + row[1] * y + row[2] + row[3] * q for row in matrix)
    return u / w, v / w, 1 / w


def clearance(photo, x, y, q):
    u, v, ratio = project(photo.matrix, x, y, q)
    surface = nearest(np.abs(photo.depth.inverse_depth), (u + 0.5) / 2 - 0.5, (v + 0.5) / 2 - 0.5)
    return (q * ratio - surface) / photo.depth.step


def match(reference, strictness, photos, planes):
    y, x = np.indices(reference.shape)[..., None] - 1
    likes, total = 0.4 * (1 - 0.75 * 0.6) ** 8, 0.4
    for photo in photos:
        texels = nearest(unpack(photo.texture), *project(photo.matrix, x, y, planes)[:2])
        apart = np.abs(texels - unpack(reference)[:, :, None])
        cost = np.minimum(apart[..., :3].sum(-1) * strictness[..., :1], 0.5)
        cost += np.minimum(apart[..., 3] * strictness[..., 1:], 0.5)
        weight = texels[..., 3] > 0
        if photo.depth is not None:
            gap = clearance(photo, x, y, planes)
            weight = weight * (gap + 2).clip(0.15, 1)
            cost = np.minimum(cost + 0.1 * (np.abs(gap) - 0.5).clip(0, 1), 1)
        for axis in (0, 1):
            cost = ndimage.correlate1d(cost, [0.2, 0.6, 0.2], axis)
        likes = likes + (weight * (1 - 0.75 * cost) ** 8)[1:-1, 1:-1]
        total = total + weight[1:-1, 1:-1]
    return 256 * (1 - (likes / total) ** 0.125) / 0.75


def aggregate(costs, grey, step, jumps):
    height, width, depths = costs.shape
    totals = np.zeros(costs.shape, int)
    for dy, dx in [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]:
        paths = costs.astype(int)
        for y in range(height)[:: dy or 1]:
            for x in range(width)[:: dx or 1]:
                if 0 <= y - dy < height and 0 <= x - dx < width:
                    last = paths[y - dy, x - dx] - paths[y - dy, x - dx].min()
                    beside = np.pad(last, 1, constant_values=10**6) + step
                    jump = jumps[abs(int(grey[y + 1, x + 1]) - int(grey[y + 1 - dy, x + 1 - dx]))]
                    paths[y, x] += np.min([last, beside[:-2], beside[2:]], 0).clip(max=jump)
        totals += paths
    best = totals.argmin(-1)
    inner = best.clip(1, depths - 2)
    low, mid, high = (
        np.take_along_axis(totals, inner[..., None] + i, -1)[..., 0] for i in (-1, 0, 1)
    )
    return best + (best == inner) * (low - high) / np.maximum(2 * (low + high - 2 * mid), 1)


def scatter(inverse_depth, matrix, magnification, shape):
    out, (rows, columns) = np.zeros(shape), np.indices(shape)
    for (y, x), q in np.ndenumerate(inverse_depth):
        u, v, ratio = project(matrix, x, y, max(q, 0))
        radius = np.clip(0.6 * magnification * ratio, 0.5, 6)
        covered = (np.abs(columns - u) < radius) & (np.abs(rows - v) < radius)
        out = np.maximum(out, covered * max(q, 0) * ratio)
    return out


def quantiles(surfaces, weights, levels, reach):
    height, width = np.subtract(surfaces.shape[1:], 2 * reach)
    out = np.zeros((len(levels), height, width))
    for y, x in np.ndindex(height, width):
        proposals = []
        for surface, weight in zip(surfaces, weights, strict=True):
            window = surface[y : y + 2 * reach + 1, x : x + 2 * reach + 1]
            if window.any():
                proposals += [(window.max(), weight), (window[window > 0].min(), weight)]
            if window[reach, reach]:
                proposals.append((window[reach, reach], 2 * weight))
        if proposals:
            values, shares = np.array(sorted(proposals, reverse=True)).T
            out[:, y, x] = values[np.searchsorted(shares.cumsum() / shares.sum(), levels)]
    return out


def look(photos, rays, q):
    """Each field has the photos on its first axis."""
    points = [project(photo.matrix, *rays, q) for photo in photos]
    samples = np.array([bilinear(p.texture, *at[:2]) for p, at in zip(photos, points, strict=True)])
    gap = np.array([clearance(photo, *rays, q) for photo in photos])
    shown, vote = samples[:, 3], samples[:, 3] / (1 + gap**2 / 4) ** 2
    seen, ratio = np.where(gap > 0, shown, vote), np.array(points)[:, 2]
    return SimpleNamespace(color=samples[:, :3], shown=shown, seen=seen, vote=vote, ratio=ratio)


def trust(sight):
    return (sight.seen + sight.vote) / 2 + 0.03 * sight.shown + 1e-7


def normalized(weights):
    return weights / weights.sum(0)


def parallax(photos, rays):
    centers = np.array([photo.center for photo in photos])[..., None, None]
    weights = np.array([photo.weight for photo in photos])[:, None, None]
    shifts = centers[:, :2] - rays * centers[:, 2:]
    nearness = weights / ((shifts**2).sum(1) + 0.15 * centers[:, 2] ** 2 + 1e-4)
    return shifts, normalized(nearness), weights


def log_error(squared):
    return 0.3 * np.log(squared + 2e-5) + 2


def squash(x):
    return 2 * x / (1 + np.abs(x))


def measure_layers(photos, rays, layers, steps):
    _, nearness, weights = parallax(photos, rays)
    voices = normalized(np.sqrt(nearness * weights))
    sights = [look(photos, rays, q) for q in layers]
    colors = np.array([(s.color * normalized(nearness * trust(s))[:, None]).sum(0) for s in sights])
    middle, measures = len(layers) // 2, []
    for layer, (s, color) in enumerate(zip(sights, colors, strict=True)):
        error = ((s.color - color) ** 2).mean(1)
        in_frame = (voices * s.shown).sum(0)
        terms = s.vote, s.seen - s.vote, s.shown * 2e-3 / (2e-3 + error), s.shown * error
        support, past, agree, spread = ((voices * t).sum(0) / (in_frame + 0.02) for t in terms)
        trusted = (voices * trust(s) * error).sum(0) / ((voices * trust(s)).sum(0) + 1e-6)
        lighter = 6 * (color - colors[middle]) if layer != middle else 2 * (color - 0.5)
        measures.append([
            in_frame, support, past, agree, log_error(spread), log_error(trusted),
            (nearness * s.seen).sum(0), (nearness * s.vote).sum(0),
            squash((layers[layer] - layers[middle]) * steps / 2), squash(lighter.mean(0)),
        ])  # fmt: skip
    return colors, np.array(measures)


def extrapolation(shifts, shares):
    mean = (shifts * shares[:, None]).sum(0)
    spread = np.einsum("vahw,vbhw,vhw->hwab", shifts - mean, shifts - mean, shares)
    ridge = 0.05 * np.trace(spread, axis1=2, axis2=3) + 0.3 * (mean**2).sum(0) + 1e-6
    inverse = np.linalg.inv(spread + ridge[..., None, None] * np.eye(2))
    return np.einsum("ahw,hwab,vbhw->vhw", mean, inverse, mean - shifts)


def warp_photos(photos, rays, depths, backdrop, baseline, focal):
    shifts, nearness, weights = parallax(photos, rays)
    a, b = look(photos, rays, depths[0]), look(photos, rays, depths[1])
    s = SimpleNamespace(**{key: (vars(a)[key] + vars(b)[key]) / 2 for key in vars(a)})
    color = a.color + (trust(b) / (trust(a) + trust(b)))[:, None] * (b.color - a.color)
    shares = normalized(nearness * trust(s))
    plain, leaning = (color * shares[:, None]).sum(0), extrapolation(shifts, shares)
    errors = ((color - plain) ** 2).mean(1)
    spread = log_error((shares * errors).sum(0))
    behind = []
    for photo, shift in zip(photos, shifts, strict=True):
        gap = (
            (depths[2] - depths[0])
            * baseline
            * focal
            / (1 - depths[0] * baseline * photo.center[2])
        )
        behind.append(bilinear(backdrop, *(np.indices(gap.shape)[::-1] + gap * shift))[:3])
    voices = normalized(np.sqrt(shares))[:, None]
    deviation = behind - (behind * voices).sum(0)
    overview = [
        *plain, *(color * (shares * leaning)[:, None]).sum(0), spread, (nearness * s.seen).sum(0),
        (shares**2).sum(0), (shares * s.vote).sum(0), (weights * s.shown).sum(0).clip(max=1),
        *(behind * shares[:, None]).sum(0),
        (voices * deviation * color).sum((0, 1)), (voices * deviation**2).sum((0, 1)),
    ]  # fmt: skip
    measures = [
        np.log(shares + 1e-3) / 2 + 1.5, np.log(nearness + 1e-3) / 2 + 1.5, s.shown, s.seen, s.vote,
        squash(leaning), squash(3 * np.log(a.ratio / photos[0].magnification)),
        squash(15 * (color - plain).mean(1)), log_error(errors) - spread, spread + 0 * errors,
    ]  # fmt: skip
    return np.concatenate([color, shares[:, None]], 1), np.stack(measures, 1), np.array(overview)
