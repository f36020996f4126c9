"""How much a source may make the operator download, unpack and keep."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True, slots=True)
class Limits:
    """Sizes are in bytes."""

    index_size: int = 100 * MIB
    chart_size: int = 20 * MIB
    chart_file_size: int = 10 * MIB
    # Any other download, and any archive once it is unpacked.
    artifact_size: int = 512 * MIB
    files: int = 100_000
    # Folders within folders.
    depth: int = 64
    storage_size: int = 10_240 * MIB


def spell(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB and size % MIB == 0 else f"{size} bytes"
