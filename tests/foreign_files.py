"""Model files of voc-release5 and OpenCV, from stars with the shapes of `random_star`."""

import numpy as np
from scipy.io import savemat

from partwise.models.types import mirror_cells
from support import random_star

STAR = random_star()


def cells(items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def structs(records):
    names = list(records[0])
    return np.array(
        [tuple(r[name] for name in names) for r in records], [(n, object) for n in names]
    )


def write_voc_release5(path, star=STAR, root_stiffness=1000.0):
    """Every filter and deformation is stored flipped, and the filters are numbered backwards."""
    blocks, filters, symbols, rules = [], [], [{"type": "N", "filter": []}], [None]

    def block(values, flip=0):
        values = np.atleast_1d(values).astype(float)
        blocks.append({"w": values.ravel("F"), "shape": values.shape})
        return {"blocklabel": len(blocks), "flip": flip}

    def deformable(weights, deformation):
        filters.insert(0, block(mirror_cells(weights), 1))
        symbols.extend([{"type": "T", "filter": 7 - len(filters)}, {"type": "N", "filter": []}])
        moves = {
            "type": "D",
            "rhs": len(symbols) - 1,
            "offset": block(0.001),
            "loc": block([0, 0, 0]),
        }
        rules.extend(
            [np.zeros(0), moves | {"def": block(np.multiply(deformation, [1, -1, 1, 1]), 1)}]
        )
        return len(symbols)

    rules[0] = structs(
        [
            {
                "type": "S",
                "rhs": [
                    deformable(c.root, [root_stiffness, 0] * 2),
                    *(deformable(p.weights, p.deformation) for p in c.parts),
                ],
                "anchor": cells([[0, 0, 0], *([*p.anchor, 1] for p in c.parts)]),
                "detwindow": np.array(c.root.shape[:2], np.uint8),
                "shiftwindow": np.array([1, 0], np.uint8),
                "offset": block(0.007),
                "loc": block([9, 0.05, -0.05]),
            }
            for c in star.components
        ]
    )
    regression = {edge: np.arange(7.0) / 100 for edge in ("x1", "y1", "x2", "y2")}
    model = {
        "class": "thing",
        "sbin": 8,
        "interval": 2,
        "maxsize": [4, 5],
        "thresh": -0.2,
        "start": 1,
    }
    model |= {"features": {"extra_octave": 0, "bias": 10}, "bboxpred": cells([regression] * 2)}
    model |= {"blocks": structs(blocks), "filters": structs(filters), "symbols": structs(symbols)}
    savemat(path, {"model": model | {"rules": cells(rules)}})
    return path


def write_opencv(path, star=STAR):
    def numbers(values):
        return " ".join(f"{value:.9f}" for value in np.ravel(values))

    def items(texts):
        return "".join(f"<_>{text}</_>" for text in texts)

    def matrices(filters):
        return items(f"<rows>{len(f)}</rows><data>{numbers(f)}</data>" for f in filters)

    parts = [part for component in star.components for part in component.parts]
    tags = {"SBin": 8, "Interval": 2, "MaxSizeX": 5, "MaxSizeY": 4, "ScoreThreshold": -0.5}
    tags |= {
        "Bias": "0.1 0.1",
        "NumParts": "2.0 2.0",
        "LocationWeight": items(["0 0.05 -0.05"] * 2),
    }
    tags["RootFilters"] = matrices(component.root for component in star.components)
    tags["PartFilters"] = matrices(part.weights for part in parts)
    tags["Anchor"] = items(numbers(part.anchor) for part in parts)
    tags["Deformation"] = items(numbers(part.deformation) for part in parts)
    path.write_text(
        f"<opencv_storage>{''.join(f'<{t}>{v}</{t}>' for t, v in tags.items())}</opencv_storage>"
    )
    return path
