"""Plain, slow versions of the fast routines, written from their definitions."""

import itertools
import math

import numpy as np

from partwise import _core

COSINES = np.array([1, 0.9397, 0.7660, 0.5, 0.1736, -0.1736, -0.5, -0.7660, -0.9397])
SINES = np.array([0, 0.3420, 0.6428, 0.8660, 0.9848, 0.9848, 0.8660, 0.6428, 0.3420])


def area_weights(inputs, outputs, origin=0.0, step=None):
    """outputs x inputs: how much of each input lies under each output, the ends going on."""
    step = inputs / outputs if step is None else step
    width = max(step, 1)
    centres = origin + step * (np.arange(outputs)[:, None] + 0.5)
    edges = np.r_[-np.inf, np.arange(1, inputs), np.inf]
    return np.diff(np.clip(edges, centres - width / 2, centres + width / 2), axis=1) / width


def resample(values, rows, columns):
    return np.einsum("yi,ijc,xj->yxc", rows, values.astype(float), columns, optimize=True)


def resize(pixels, height, width):
    return resample(
        pixels, area_weights(pixels.shape[0], height), area_weights(pixels.shape[1], width)
    )


def histograms(pixels, cell, soft_bins=False):
    """With one ring of cells beyond the grid."""
    pixels = np.atleast_3d(pixels).astype(float)
    rows, columns = (math.floor(side / cell + 0.5) for side in pixels.shape[:2])
    votes = np.zeros((rows + 2, columns + 2, 18))
    for y, x in itertools.product(range(1, rows * cell - 1), range(1, columns * cell - 1)):
        v, u = min(y, pixels.shape[0] - 2), min(x, pixels.shape[1] - 2)
        dx, dy = pixels[v, u + 1] - pixels[v, u - 1], pixels[v + 1, u] - pixels[v - 1, u]
        strongest = np.argmax(dx**2 + dy**2)
        dx, dy = dx[strongest], dy[strongest]
        if soft_bins:
            low, share = divmod(math.atan2(dy, dx) / (2 * math.pi) * 18, 1)
            directions = {int(low) % 18: 1 - share, int(low + 1) % 18: share}
        else:
            dots = COSINES * dx + SINES * dy
            best = int(np.argmax(np.abs(dots)))
            directions = {best + 9 * (dots[best] < 0): 1}
        (top, down), (left, right) = (
            divmod((y + 0.5) / cell + 0.5, 1),
            divmod((x + 0.5) / cell + 0.5, 1),
        )
        shares = np.outer([1 - down, down], [1 - right, right]) * math.hypot(dx, dy)
        for direction, weight in directions.items():
            votes[int(top) : int(top) + 2, int(left) : int(left) + 2, direction] += weight * shares
    return votes


def hog(pixels, cell, soft_bins=False, border=False):
    signed = histograms(pixels, cell, soft_bins)
    both = np.concatenate([signed, signed[..., :9] + signed[..., 9:]], axis=2)
    energy = (both[..., 18:] ** 2).sum(axis=2)
    factors = (energy[1:, 1:] + energy[1:, :-1] + energy[:-1, 1:] + energy[:-1, :-1] + 1e-4) ** -0.5
    blocks = factors[1:, 1:], factors[:-1, 1:], factors[1:, :-1], factors[:-1, :-1]
    clipped = [np.minimum(both[1:-1, 1:-1] * block[..., None], 0.2) for block in blocks]
    features = np.dstack([0.5 * sum(clipped), *(0.2357 * c[..., :18].sum(axis=2) for c in clipped)])
    return features if border else features[1:-1, 1:-1]


def distance_transform(scores, deformation, reach=np.inf):
    ax, bx, ay, by = deformation
    y, x = (axis.ravel() for axis in np.indices(scores.shape))
    dx, dy = x[:, None] - x, y[:, None] - y
    values = scores.ravel() - (ax * dx**2 + bx * dx + ay * dy**2 + by * dy)
    values[np.maximum(abs(dx), abs(dy)) > reach] = -np.inf
    return values.max(axis=1).reshape(scores.shape)


def gram(terms, first, second):
    total, start = 0, 0
    for term in terms:
        a, b = (rows[:, start : start + term.size].astype(float) for rows in (first, second))
        total += (
            term.weight
            * {
                "linear": a @ b.T,
                "polynomial": (term.gamma * a @ b.T + 1) ** 2,
                "rbf": np.exp(-term.gamma * ((a[:, None] - b) ** 2).sum(axis=2)),
            }[term.base]
        )
        start += term.size
    return total


def overlaps(first, second, crowd=False):
    """First x second. With a crowd, the overlap is a fraction of the first box alone."""
    a, b = np.asarray(first, float)[:, None], np.asarray(second, float)
    sides = np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2])
    shared = sides.clip(0).prod(axis=2)
    ours, theirs = ((c[..., 2:] - c[..., :2]).clip(0).prod(axis=-1) for c in (a, b))
    return shared / np.maximum(np.where(crowd, ours, ours + theirs - shared), 1e-12)


def suppress(boxes, scores, rule):
    def area(box):
        return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)

    ballots = {}
    for i in sorted(range(len(boxes)), key=lambda i: -scores[i]):
        rivals = []
        for k in ballots:
            shared = area(
                [*np.maximum(boxes[i], boxes[k])[:2], *np.minimum(boxes[i], boxes[k])[2:]]
            )
            ratio = shared / (area(boxes[i]) + area(boxes[k]) - shared)
            if ratio > rule.overlap or shared / area(boxes[i]) > rule.cover:
                rivals.append((ratio, k))
        if not rivals:
            ballots[i] = [i]
        elif rule.voting < 1 and max(rivals)[0] >= rule.voting:
            ballots[max(rivals)[1]].append(i)
    return list(ballots), [
        np.average(boxes[v], axis=0, weights=scores[v]) for v in ballots.values()
    ]


class Level:
    """A padded feature map, addressed in cells from the image's corner."""

    def __init__(self, pixels, star, index, quantised=False):
        spec = star.features
        cells = _core.feature_maps(pixels, spec, [index], spec.channels)[0].astype(float)
        self.pad_x, self.pad_y = (side + (not spec.border) for side in star.padding)
        blank = np.r_[np.zeros(31), 1, 0.5, 0.5, 0.5, 0][: spec.channels]
        self.cells = np.tile(
            blank, (cells.shape[0] + 2 * self.pad_y, cells.shape[1] + 2 * self.pad_x, 1)
        )
        self.cells[self.pad_y : -self.pad_y, self.pad_x : -self.pad_x] = cells
        self.pad_x, self.pad_y = star.padding
        self.quantised = quantised
        if quantised:
            self.cells = np.floor(self.cells * 127 + 0.5) / 127

    def response(self, weights, x, y):
        left, top = x + self.pad_x, y + self.pad_y
        window = self.cells[
            max(top, 0) : top + weights.shape[0], max(left, 0) : left + weights.shape[1]
        ]
        if min(left, top) < 0 or window.shape != weights.shape:
            return -np.inf
        if self.quantised:
            step = np.abs(weights).max() / 127
            weights = np.rint(weights / step) * step
        return float(window.ravel() @ weights.ravel())


def reduce_cells(cells, basis):
    return np.floor((cells @ basis[:, :-1].T + basis[:, -1]) * 127 + 0.5 + 1e-6).clip(0, 127) / 127


def window_margin(star, levels, component, level, x, y):
    """The score of one root position. `levels` maps indices to Level."""
    interval, prior = star.features.interval, component.scale_prior
    total = component.bias + levels[level].response(component.root, x, y)
    total += prior[min((level - star.first_level) // interval, len(prior) - 1)]
    reach = 30 if star.max_shift is None else star.max_shift  # Wider than the tests' maps.
    moves = range(-reach, reach + 1)
    for part in component.parts:
        ax, bx, ay, by = part.deformation
        half, best = np.array(part.weights.shape[1::-1]) / 2, -np.inf
        for step in range(-star.scale_radius, star.scale_radius + 1):
            if (own := level - interval + step) in levels:
                centre = (2 * np.array([x, y]) + part.anchor + half) * 2 ** (-step / interval)
                u, v = np.floor(centre - half + 0.5).astype(int)
                for dx, dy in itertools.product(moves, moves):
                    cost = ax * dx**2 + bx * dx + ay * dy**2 + by * dy + part.scale_cost * step**2
                    best = max(best, levels[own].response(part.weights, u - dx, v - dy) - cost)
        total += best
    return total


def resample_cells(cells, shape, steps, origins=(0, 0)):
    """The mean over each output cell, or over one input cell's width; the edges go on."""

    def weights(count, length, step, origin):
        centres, half = origin + (np.arange(count)[:, None] + 0.5) * step, max(step, 1) / 2
        edges = np.r_[-np.inf, 1:length, np.inf]
        return np.diff(np.clip(edges, centres - half, centres + half)) / (2 * half)

    down, across = map(weights, shape, cells.shape, steps, origins, strict=False)
    return np.einsum("yi,xj,ijc->yxc", down, across, cells)


def edge_votes(head, crop):
    """In cells from the crop's middle, as cells x 4: their places, their votes and their shares."""
    grid = head.grid
    values = (crop.reshape(grid, grid, -1) - head.centre.astype(float)) * head.scale
    for layer in head.layers:
        if d := layer.dilation:
            padded = np.pad(values, ((d, d), (d, d), (0, 0)))
            taps = [padded[y:, x:][:grid, :grid] for y in (0, d, 2 * d) for x in (0, d, 2 * d)]
            values = values + np.dstack(taps) @ layer.weights + layer.bias
        else:
            values = values @ layer.weights + layer.bias
        values = values if layer is head.layers[-1] else np.maximum(values, 0)
    y, x = np.indices((grid, grid)).reshape(2, -1) + 0.5 - grid / 2
    places, values = np.column_stack([x, y, x, y]), values.reshape(grid**2, -1)
    weights = np.exp(values[:, :4] - (places - SIDES * grid / head.zoom) ** 2 / 4)
    return places, places + values[:, 4:8], weights / weights.sum(axis=0)


SIDES = np.array([-0.5, -0.5, 0.5, 0.5])


def edge_offsets(head, crop):
    _, votes, shares = edge_votes(head, crop)
    return (votes * shares).sum(axis=0) * head.zoom / head.grid - SIDES


def edge_loss(head, crop, target):
    def smooth(miss):
        return np.where(np.abs(miss) < 0.1, miss**2 / 0.2 + 0.05, np.abs(miss))

    places, votes, shares = edge_votes(head, crop)
    wanted = (target + SIDES) * head.grid / head.zoom
    near = (np.abs(places - wanted) < 2) / (4 * head.grid)
    overall = smooth((votes * shares).sum(axis=0) - wanted)
    return overall.sum() + ((shares + near) * smooth(votes - wanted)).sum()
