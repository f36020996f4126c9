"""The controllers that `--controllers` can name."""

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trimtab.runtime.manager import Runtime

# Each package has a module `handlers` with a function `setup(runtime)`.
CONTROLLERS: dict[str, str] = {
    "helmrelease": "trimtab.controllers.helmrelease",
    "sources": "trimtab.controllers.sources",
    "composite": "trimtab.controllers.composite",
    "cluster": "trimtab.controllers.cluster",
    "extension": "trimtab.controllers.extension",
}


def set_up(runtime: "Runtime", names: Iterable[str]) -> None:
    for name in names:
        importlib.import_module(f"{CONTROLLERS[name]}.handlers").setup(runtime)
