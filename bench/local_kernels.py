"""The paper's local kernels, over SIFT descriptors at all of a patch's Harris corners.

With M the dot products between two images' unit descriptors: the sum kernel is the mean of M, the
p kernel the mean of M^9, and the max kernel the mean of M's row maxima and of its column maxima.
Each is normalised, so that an image has 1 with itself.
"""

import cv2
import numpy as np

NAMES = ("Sum kernel", "Max kernel", "p kernel")
_SIDE = 96
_KEYPOINT_SIZE = 8


def describe(pixels: np.ndarray) -> np.ndarray:
    """Corners x 128. A patch without any gets one at its centre."""
    scale = _SIDE / np.sqrt(pixels.shape[0] * pixels.shape[1])
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    corners = cv2.goodFeaturesToTrack(grey, 0, 0.001, 6, useHarrisDetector=True)
    places = np.divide([grey.shape[::-1]], 2) if corners is None else corners.reshape(-1, 2)
    keypoints = [cv2.KeyPoint(x, y, _KEYPOINT_SIZE, 0) for x, y in places.tolist()]
    values = cv2.SIFT_create().compute(grey, keypoints)[1] + np.float32(1e-3)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def _against(own: np.ndarray, others: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Kernels x images, for the descriptors of `others` end to end."""
    products, starts = own @ others.T, sizes.cumsum() - sizes

    def means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts) / sizes

    best = np.maximum.reduceat(products, starts, axis=1).mean(axis=0) + means(products.max(axis=0))
    cubes = products * products * products
    powers = np.einsum("ij,ij,ij->j", cubes, cubes, cubes) / len(own)
    return np.array([means(products.mean(axis=0)), best / 2, means(powers)], np.float32)


def grams(first: list[np.ndarray], second: list[np.ndarray]) -> dict[str, np.ndarray]:
    def roots(images: list[np.ndarray]) -> np.ndarray:
        return np.sqrt(np.hstack([_against(one, one, np.array([len(one)])) for one in images]))

    sizes = np.array([len(one) for one in second])
    # In blocks, so that the products stay in the cache.
    blocks = [(np.vstack(second[i : i + 64]), sizes[i : i + 64]) for i in range(0, len(second), 64)]
    values = np.stack([np.hstack([_against(one, *b) for b in blocks]) for one in first], axis=1)
    values /= roots(first)[:, :, None] * roots(second)[:, None, :]
    return dict(zip(NAMES, values, strict=True))
