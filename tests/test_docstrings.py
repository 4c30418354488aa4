import doctest
import importlib
from pathlib import Path

import partwise


def test_the_examples_in_docstrings_run():
    root = Path(partwise.__file__).parent
    names = [
        ".".join(file.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
        for file in sorted(root.rglob("*.py"))
        if b">>>" in file.read_bytes()
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0
