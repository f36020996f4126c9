"""Reads a Helm repository's index one entry at a time, so that its size does not bound memory.

An entry that Helm would not accept is dropped, and the rest are kept.
"""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import orjson
from yaml.events import MappingStartEvent, SequenceStartEvent

from trimtab.compat.goyaml import Reader, YamlError
from trimtab.compat.semver import Constraint, Version
from trimtab.errors import Failure

# For each chart, what is needed to choose and fetch a version: compressed lines of JSON.
Catalog = dict[str, bytes]

WINDOW = 1 << 18
_LARGEST_JSON_VALUE = 4 << 20
_SPACE = re.compile(r"[ \t\r\n]*")


@dataclass(frozen=True, slots=True)
class Listed:
    name: str
    version: str
    url: str
    digest: str


def convert(source: Path, target: Path) -> Catalog:
    """Write the index as JSON, and return its catalog."""
    with source.open("rb") as stream:
        braced = stream.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
    try:
        if braced:
            try:
                with source.open(encoding="utf-8-sig", errors="replace") as text:
                    return _write(_json_parts(_JsonText(text)), target)
            except (ValueError, RecursionError):
                pass  # It may yet be YAML.
        with source.open("rb") as stream:
            return _write(_yaml_parts(Reader(stream)), target)
    except YamlError as error:
        raise _invalid(f"it is neither JSON nor YAML ({error})") from None


def select(catalog: Catalog, name: str, wanted: str) -> Listed:
    """The entry spelled exactly so, else the highest in the range, else the newest of equals."""
    if name not in catalog:
        raise _no_match(f"the repository has no chart named '{name}'")
    rows = [orjson.loads(line) for line in zlib.decompress(catalog[name]).splitlines()]
    by_version = {row[0]: row for row in reversed(rows)}
    chosen = wanted if wanted in by_version else None
    if chosen is None:
        try:
            constraint = Constraint.parse(wanted or "*")
        except ValueError as error:
            raise _no_match(str(error)) from None
        chosen = constraint.highest(sorted(by_version, key=lambda v: -_seconds(by_version[v][3])))
    if chosen is None:
        raise _no_match(f"no '{name}' chart with version matching '{wanted or '*'}' found")
    return Listed(name, *by_version[chosen][:3])


def _no_match(message: str) -> Failure:
    return Failure("InvalidChartReference", message, permanent=True)


def _invalid(cause: str) -> Failure:
    return Failure("IndexationFailed", f"the repository's index is not valid: {cause}")


def _seconds(created: str) -> float:
    try:
        return datetime.fromisoformat(created).timestamp()
    except (ValueError, OverflowError):
        return 0


# A top-level field with its value, or "entries" with each chart's name and versions.
_Parts = Iterator[tuple[str, Any]]


def _write(parts: _Parts, target: Path) -> Catalog:
    catalog: Catalog = {}
    fields: dict[str, str] = {}
    with target.open("wb") as out:
        out.write(b'{"entries":{')
        for key, value in parts:
            if key == "entries":
                for name, versions in value:
                    out.write(b",\n" * bool(catalog) + json.dumps(name).encode() + b":[")
                    catalog[name] = _write_versions(versions, out)
                    out.write(b"]")
            elif key in ("apiVersion", "generated") and value:
                fields[key] = str(value)
        if "apiVersion" not in fields:
            raise _invalid("it has no apiVersion")
        out.write(b"},\n" + json.dumps(fields).encode()[1:] + b"\n")
    return catalog


def _write_versions(versions: Iterator[Any], out: IO[bytes]) -> bytes:
    compressor = zlib.compressobj(1)
    rows = bytearray()
    separator = b"\n"
    for entry in versions:
        if row := _row(entry):
            try:
                whole, short = orjson.dumps(entry), orjson.dumps(row)
            except orjson.JSONEncodeError:
                continue
            out.write(separator + whole)
            separator = b",\n"
            rows += compressor.compress(short + b"\n")
    return bytes(rows + compressor.flush())


def _row(entry: Any) -> tuple[str, str, str, str] | None:
    if not isinstance(entry, dict):
        return None
    name, urls = entry.get("name"), entry.get("urls")
    version = entry["version"] = str(entry.get("version"))
    try:
        Version.parse(version)
    except ValueError:
        return None
    known_type = entry.get("type") in (None, "", "application", "library")
    if not (name and "/" not in str(name) and known_type):
        return None
    url = urls[0] if isinstance(urls, list) and urls and isinstance(urls[0], str) else ""
    return version, url, str(entry.get("digest") or ""), str(entry.get("created") or "")


def _yaml_parts(reader: Reader) -> _Parts:
    def charts(start: Any) -> _Parts:
        for name, event in reader.entries(start):
            if type(event) is SequenceStartEvent and event.anchor is None:
                yield name, map(reader.build, reader.items(event))
            else:
                versions = reader.build(event)
                yield name, iter(versions if isinstance(versions, list) else ())

    root = next(reader.documents(), None)
    if type(root) is not MappingStartEvent:
        raise _invalid("it is empty" if root is None else "it is not a mapping; is the URL right?")
    for key, event in reader.entries(root):
        if key == "entries" and type(event) is MappingStartEvent:
            yield key, charts(event)
        elif key in ("apiVersion", "generated"):
            yield key, reader.build(event)
        else:
            reader.skip(event)


class _JsonText:
    """A window that slides over JSON text. Raises ValueError where the text is not JSON."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._window = ""
        self._at = 0
        self._decode = json.JSONDecoder().raw_decode

    def peek(self) -> str:
        while True:
            space = _SPACE.match(self._window, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._window) or not self._slide():
                return self._window[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._window, self._at)
            except ValueError:
                if len(self._window) - self._at > _LARGEST_JSON_VALUE or not self._slide():
                    raise
                continue
            # A number that touches the window's edge may go on beyond it.
            if len(self._window) - end > 2 or not self._slide():
                self._at = end
                return value

    def each(self, brackets: str) -> Iterator[None]:
        """Stop before each member of an object or array."""
        self._take(brackets[0])
        first = True
        while self.peek() != brackets[1]:
            if not first:
                self._take(",")
            first = False
            yield
        self._take(brackets[1])

    def keys(self) -> Iterator[str]:
        for _ in self.each("{}"):
            key = str(self.value())
            self._take(":")
            yield key

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise ValueError(f"expected {mark}")
        self._at += 1

    def _slide(self) -> bool:
        more = self._stream.read(WINDOW)
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)


def _json_parts(text: _JsonText) -> _Parts:
    def charts() -> _Parts:
        for name in text.keys():  # noqa: SIM118
            if text.peek() == "[":
                yield name, (text.value() for _ in text.each("[]"))
            else:
                text.value()
                yield name, iter(())

    for key in text.keys():  # noqa: SIM118
        if key == "entries" and text.peek() == "{":
            yield key, charts()
        elif (value := text.value()) and key != "entries":
            yield key, value
