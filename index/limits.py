"""What one unit may cost. Each limit is far above what real projects bring; see docs/reliability.md."""

import os

from xrefd.index.errors import UserError

MOST_FILE_BYTES = 256 << 20


def _setting(name: str, default: int) -> int:
    value = os.environ.get(name, str(default))
    if not value.isdecimal() or not int(value):
        raise UserError(f"{name} must be a whole number above 0, not {value!r}")
    return int(value)


def unit_seconds() -> int:
    return _setting("XREFD_UNIT_SECONDS", 600)


def worker_megabytes() -> int:
    return _setting("XREFD_WORKER_MEGABYTES", 8192)


def in_force() -> tuple[int, int]:
    return unit_seconds(), worker_megabytes()


def layer_policy() -> str:
    value = os.environ.get("XREFD_LAYERS") or "auto"
    if value not in ("auto", "always", "never"):
        raise UserError(f"XREFD_LAYERS must be auto, always or never, not {value!r}")
    return value
