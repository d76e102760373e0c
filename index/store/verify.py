"""Run as a program on an index that was not closed in good order. Exits with 0 only if all of it is intact."""

import sys

from xrefd.index.store.database import CHECKSUM_KEY, compact, open_environment
from xrefd.index.store.writer import CHECKSUM_MASK, entry_checksum


def is_intact(path: str, *, may_compact: bool) -> bool:
    environment, tables = open_environment(path)
    total = 0
    with environment.begin() as reading:
        for name, table in tables.items():
            if name == "postings":
                total += sum(map(int.from_bytes, reading.cursor(table).iternext(keys=False)))
                continue
            for key, value in reading.cursor(table):
                if reading.get(key, db=table) != value:  # a search takes other pages than a scan does
                    return False
                total += 0 if (name, key) == ("meta", CHECKSUM_KEY) else entry_checksum(key, value)
        expected = int.from_bytes(reading.get(CHECKSUM_KEY, b"", db=tables["meta"]))
    if total & CHECKSUM_MASK != expected:
        return False
    if may_compact:
        compact(environment, tables, path)  # the list of free pages is the one thing that no read checks
    return True


if __name__ == "__main__":
    sys.exit(not is_intact(sys.argv[1], may_compact="compact" in sys.argv[2:]))
