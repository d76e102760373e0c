from xrefd.index.store.record import Record


def never_compiled(records: list[Record]) -> list[tuple[int, int]]:
    """The ranges of lines that every reading of the file skipped."""
    readings = [record.inactive for record in records if not record.supplement]
    common = readings[0] if readings else []
    for ranges in readings[1:]:
        common = [(max(a, c), min(b, d)) for a, b in common for c, d in ranges if max(a, c) < min(b, d)]
    return [(first, end) for first, end in common if first < end]
