"""Gives templates true integers, without writing them on Helm's command line.

Every number in a values file reaches a template as a float, so 12345678 prints as 1.2345678e+07.
Only `--set` makes integers, and a command line is no place for a value from a Secret. So the
chart gains one template, in memory, that runs before all others and puts the integers in place.
"""

import json
from collections.abc import Mapping
from typing import Any

from trimtab.render import archive
from trimtab.render.values import ValuePath

# Helm runs the most deeply nested template first (helm/helm `pkg/engine`, `sortTemplates`).
_TEMPLATE = "templates/" + "z/" * 100 + "trimtab-integers.yaml"


def add_template(chart: bytes, integers: Mapping[ValuePath, int]) -> bytes:
    """Return the chart's archive with the template that sets `integers`."""
    lines = [_assign(path, f'(int64 "{number}")') for path, number in integers.items()]
    # A subchart shares its part of the parent's values, but has its own copy of the globals.
    copied = [line for path, line in zip(integers, lines, strict=True) if path[0] == "global"]
    descend = '{{ range .Subcharts }}{{ include "trimtab.globals" . }}{{ end }}'
    globals_ = ['{{ define "trimtab.globals" }}', *copied, descend, "{{ end }}", descend]
    return archive.prepend({_TEMPLATE: "".join(lines + globals_).encode()}, chart)


def remove_template(record: dict[str, Any], integers: Mapping[ValuePath, int]) -> None:
    """Leave the record as if the integers had come by `--set`."""
    chart = record["chart"]
    chart["templates"] = [file for file in chart["templates"] if file["name"] != _TEMPLATE] or None
    for (*parents, last), number in integers.items():
        container = record["config"]
        for step in parents:
            container = container[step]
        container[last] = number


def _assign(path: ValuePath, expression: str) -> str:
    *parents, last = path
    steps = (json.dumps(step, ensure_ascii=False) for step in parents)
    container = f"(index .Values {' '.join(steps)})"
    if isinstance(last, str):
        key = json.dumps(last, ensure_ascii=False)
        return f"{{{{ $_ := set {container} {key} {expression} }}}}"
    # Templates cannot write into a list, so it is rebuilt around the item.
    before, after = f"(slice {container} 0 {last})", f"(slice {container} {last + 1})"
    return _assign(tuple(parents), f"(concat {before} (list {expression}) {after})")
