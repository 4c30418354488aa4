"""The paper's local kernels, over SIFT descriptors at Harris corners.

With M the dot products between two images' unit descriptors: the sum kernel is the mean of M, the
p kernel the mean of M^9, and the max kernel the mean of M's row maxima and of its column maxima.
"""

import cv2
import numpy as np

CORNERS = 24
_SIDE = 96


def describe(pixels: np.ndarray) -> np.ndarray:
    """CORNERS x 128. An image with fewer corners repeats them."""
    scale = _SIDE / np.sqrt(pixels.shape[0] * pixels.shape[1])
    grey = cv2.resize(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
        None,
        fx=scale,
        fy=scale,
        interpolation=cv2.INTER_AREA,
    )
    corners = cv2.goodFeaturesToTrack(grey, CORNERS, 0.001, 4, useHarrisDetector=True)
    if corners is None:
        return np.zeros((CORNERS, 128), np.float32)
    _, values = cv2.SIFT_create().compute(
        grey, [cv2.KeyPoint(x, y, 4, 0) for x, y in corners.reshape(-1, 2).tolist()]
    )
    return np.resize(
        values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9), (CORNERS, 128)
    )


def grams(first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
    columns = np.ascontiguousarray(second.transpose(2, 1, 0)).reshape(128, -1)
    maxima, powers = [], []
    for descriptors in first:
        products = (descriptors @ columns).reshape(CORNERS, CORNERS, len(second))
        maxima.append((products.max(axis=0) + products.max(axis=1)).mean(axis=0) / 2)
        cubes = products * products * products
        powers.append((cubes * cubes * cubes).mean(axis=(0, 1)))
    roots = [
        np.sqrt(((s @ s.swapaxes(1, 2)) ** 9).mean(axis=(1, 2)) + 1e-9) for s in (first, second)
    ]
    return {
        "Sum kernel": first.mean(axis=1) @ second.mean(axis=1).T,
        "Max kernel": np.array(maxima),
        "p kernel": np.array(powers) / np.outer(*roots),
    }
