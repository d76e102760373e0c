"""How far the index is from complete."""

from msgspec import Struct


class Status(Struct, frozen=True):
    units: int = 0
    outstanding: int = 0  # waiting to be indexed, or to be indexed again
    failed: int = 0  # gave no tree at all
    with_errors: int = 0  # indexed as far as clang could resolve them
    scanning: bool = False  # the disk has not been compared with the index yet
    error: str = ""  # why indexing cannot go on

    @property
    def is_busy(self) -> bool:
        return self.scanning or (self.outstanding > 0 and not self.error)

    @property
    def is_partial(self) -> bool:
        return self.scanning or self.outstanding > 0 or bool(self.error)
