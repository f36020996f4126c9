"""One line for each thing that happened, with the object that it happened to."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

_LEVELS = {"trace": logging.DEBUG, "debug": logging.DEBUG, "info": logging.INFO}
# The messages of other exceptions can quote the data that caused them, which may be a Secret's.
_QUOTES_NO_DATA = (
    AttributeError,
    ImportError,
    IndexError,
    NameError,
    OSError,
    RuntimeError,
    TypeError,
)


def configure(level: str, encoding: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if encoding == "json" else _Console())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # As in Flux, "error" still shows an object's failures, which are warnings here.
    logging.getLogger("trimtab").setLevel(_LEVELS.get(level, logging.WARNING))
    # Kopf reports each retry of a watch; we report an outage once.
    logging.getLogger("kopf").setLevel(logging.DEBUG if level == "trace" else logging.CRITICAL)
    # It reports every malformed request, which anyone who reaches a port can send.
    logging.getLogger("aiohttp.server").setLevel(
        logging.ERROR if level == "trace" else logging.CRITICAL
    )


def _fields(record: logging.LogRecord) -> dict[str, str]:
    time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    fields = {
        "level": record.levelname.lower(),
        "ts": time.replace("+00:00", "Z"),
        "msg": record.getMessage(),
    }
    if ref := getattr(record, "object", None):
        fields |= {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
    fields |= {key: str(getattr(record, key, None) or "") for key in ("revision", "reason")}
    if record.exc_info and (error := record.exc_info[1]):
        fields["stacktrace"] = _trace(error)
    return {key: value for key, value in fields.items() if value}


def _trace(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "\n".join(map(_trace, error.exceptions))
    frames = "".join(traceback.format_tb(error.__traceback__))
    detail = f": {error}" if isinstance(error, _QUOTES_NO_DATA) else ""
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}{detail}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record), ensure_ascii=False, separators=(",", ":"))


class _Console(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        subject = "/".join(fields[key] for key in ("kind", "namespace", "name") if key in fields)
        parts = [fields["ts"], f"{fields['level']:<7}", subject, fields.get("msg", "")]
        parts += [f"{key}={fields[key]}" for key in ("reason", "revision") if key in fields]
        # Messages quote charts and servers, which must not forge a line or steer a terminal.
        line = "".join(
            each if each.isprintable() else repr(each)[1:-1]
            for each in " ".join(filter(None, parts))
        )
        return f"{line}\n{fields['stacktrace']}" if "stacktrace" in fields else line
