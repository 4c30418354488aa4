import doctest
import importlib
import pkgutil
from importlib.util import find_spec

import partwise

NEED_AN_EXTRA = {
    "partwise.backbones.graphs": "onnx",
    "partwise.backbones.hub": "transformers",
    "partwise.backbones.runtime": "onnxruntime",
}


def test_the_examples_in_docstrings_run():
    names = [
        m.name
        for m in pkgutil.walk_packages(partwise.__path__, "partwise.")
        if "__main__" not in m.name
        and (m.name not in NEED_AN_EXTRA or find_spec(NEED_AN_EXTRA[m.name]))
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0
