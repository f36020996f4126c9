"""Finds what a values schema would make Helm read from outside the chart.

Helm gives a schema the address `file:///values.schema.json`, so a relative `$ref` reads the
operator's disk, never the chart (helm/helm `pkg/chart/common/util/jsonschema.go`). Where JSON
Schema drafts disagree on what a reference means, the less safe reading is the one reported.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urldefrag, urljoin

_OWN_ADDRESS = "file:///values.schema.json"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef", "$schema")
_BUILT_IN = re.compile(
    r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema"
    r"|https?://json-schema\.org/draft/(2019-09|2020-12)/meta/"
    r"(core|applicator|validation|meta-data|content)"
)


def is_remote(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def outside_references(schema: bytes, address: str = _OWN_ADDRESS) -> set[str]:
    """Return the address of every other document that the schema names."""
    try:
        root = json.loads(schema.decode(errors="replace"))
        if not isinstance(root, dict):
            return set()
        base = urljoin(address, _identifier(root, root))
        inside = {address, urldefrag(base).url, *_embedded(root, base)}
        named = {urldefrag(target).url for target in _targets(root, {base})}
    except json.JSONDecodeError:
        return set()  # Helm reports this, and loads nothing.
    except (RecursionError, ValueError):
        return {"an address that cannot be worked out"}
    return {t for t in named - inside if not t.startswith("urn:") and not _BUILT_IN.fullmatch(t)}


def _identifier(schema: dict[str, Any], root: dict[str, Any]) -> str:
    """Return the identifier that the schema's draft honours, or ""."""
    draft = str(root.get("$schema", ""))
    if draft and not _BUILT_IN.fullmatch(draft.removesuffix("#")):
        return ""
    if "draft-0" in draft and "$ref" in schema:
        return ""
    identifier = schema.get("id" if "draft-04" in draft else "$id")
    return identifier if isinstance(identifier, str) else ""


def _embedded(root: dict[str, Any], base: str) -> Iterator[str]:
    """Yield the addresses of the schemas that are bundled as definitions."""
    old = "draft-0" in str(root.get("$schema", ""))
    for keyword in ("definitions",) if old else ("definitions", "$defs"):
        definitions = root.get(keyword)
        for schema in definitions.values() if isinstance(definitions, dict) else ():
            if isinstance(schema, dict) and schema.get("$schema") in (None, root.get("$schema")):
                yield urldefrag(urljoin(base, _identifier(schema, root))).url


def _targets(node: Any, bases: set[str], *, is_root: bool = True) -> Iterator[str]:
    """Yield what each reference means under every identifier around it, honoured or not."""
    if isinstance(node, dict):
        for keyword in () if is_root else ("$id", "id"):
            if isinstance(identifier := node.get(keyword), str) and identifier[:1] != "#":
                bases = bases | {urljoin(base, identifier) for base in bases}
        if len(bases) > 1024:
            raise ValueError("too many nested identifiers")
        for keyword in _REFERENCES:
            if isinstance(target := node.get(keyword), str) and target[:1] not in ("#", ""):
                yield from (urljoin(base, target) for base in bases)
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            if isinstance(child, dict | list):
                yield from _targets(child, bases, is_root=False)
