"""The controllers that `--controllers` can name."""

import importlib
from collections.abc import Collection, Iterable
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
# The controller that stands in for all of them under --shadow.
SHADOW = "shadow"


def set_up(runtime: "Runtime", names: Iterable[str]) -> None:
    for name in names:
        importlib.import_module(f"{CONTROLLERS[name]}.handlers").setup(runtime)


def set_up_shadow(runtime: "Runtime", names: Collection[str]) -> None:
    from trimtab.planning import shadow

    shadow.setup(runtime, SHADOW, names)
