"""What passes between the machines, as MessagePack."""

from msgspec import Struct

from xrefd.index.store.entries import FolderEntry
from xrefd.index.store.store import FORMAT
from xrefd.index.toolchain import library_digest
from xrefd.index.worker.jobs import Job, Result


def maker() -> tuple[int, int | None]:
    """Machines on which this is equal make equal records of equal files."""
    return FORMAT, library_digest()


class Errand(Struct):
    anchors: list[str]
    jobs: list[Job]  # to be done in order
    unneeded: list[str]  # layers


class Report(Struct):
    maker: tuple[int, int | None]
    results: list[Result]
    seconds: float
    sources: dict[str, int | None]  # the digest of each unit's own file, since a failure has no records
    folders: list[FolderEntry]  # where its includes were looked for; each is sent once
