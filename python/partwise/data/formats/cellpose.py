"""The mask in Cellpose's NAME_seg.npy, which is a pickle. None of the code that it names runs."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from partwise._util.arrays import Array


class _Inert:
    """Stands for every class and function, and only keeps what it is given."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        return type("Inert", (_Inert,), {})  # A class of its own, which the file may spoil.


def read_segmentation(path: Path) -> Array:
    with path.open("rb") as file:
        if np.lib.format.read_magic(file) != (1, 0):
            raise ValueError("it is not as Cellpose saves it")
        if not np.lib.format.read_array_header_1_0(file)[2].hasobject:
            return np.load(path, allow_pickle=False)
        try:
            # An array's state is a version, its shape, its type, its order and its content.
            (saved,) = _Unpickler(file).load().state[4]
        except (pickle.UnpicklingError, EOFError) as error:
            raise ValueError(f"it is damaged ({error})") from None
    _, shape, kind, by_columns, content = saved["masks"].state
    values = np.frombuffer(content, kind.state[1] + kind.arguments[0])
    return values.reshape(shape, order="F" if by_columns else "C").squeeze()
