"""The bytes that Go's `json.Encoder` writes, for digests that Flux must be able to repeat."""

import json
import re
from decimal import Decimal
from typing import Any

_ESCAPED = re.compile("[<>&\u2028\u2029]")


class Struct(dict[str, Any]):
    """A Go struct: its fields keep their order, where a plain dict is a map and is sorted."""


def encode(value: Any) -> bytes:
    text = _ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", _text(value))
    return f"{text}\n".encode()


def _text(value: Any) -> str:
    if isinstance(value, dict):
        keys = value if isinstance(value, Struct) else sorted(value)
        return "{" + ",".join(f"{_text(key)}:{_text(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_text, value)) + "]"
    if isinstance(value, float):
        exact = Decimal(repr(value)).normalize()
        return f"{exact:f}" if value == 0 or 1e-6 <= abs(value) < 1e21 else f"{exact:e}"
    return json.dumps(value, ensure_ascii=False)
