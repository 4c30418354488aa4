"""Object detection and image classification with part-based models and kernel machines.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that a program
pays only for what it needs.
"""

from importlib import import_module
from typing import Any

import lazy_loader

from partwise._util.notebook import ShownInNotebooks

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
ShownInNotebooks.render = lambda one: import_module("partwise.report.notebook").html_of(one)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("partwise")
    globals()[name] = _public(name)
    return globals()[name]
