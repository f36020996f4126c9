"""Timestamps as Kubernetes and Helm write them."""

from datetime import UTC, datetime


def timestamp(moment: datetime | None = None, *, precise: bool = False) -> str:
    """RFC 3339 in UTC, to the second unless ``precise``. The default is now."""
    moment = (moment or datetime.now(UTC)).astimezone(UTC)
    text = moment.strftime("%Y-%m-%dT%H:%M:%S")
    if precise and moment.microsecond:
        # Go drops trailing zeros, and a record must read back as it was written.
        text += f".{moment.microsecond:06d}".rstrip("0")
    return text + "Z"


def parse_timestamp(text: str | None) -> datetime | None:
    """None for an absent time, which Helm writes as an empty string or as year one."""
    if not text or text.startswith("0001-"):
        return None
    return datetime.fromisoformat(text)
