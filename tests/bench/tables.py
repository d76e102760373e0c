"""Figures as Markdown. One corpus's results are {server: {row: value}}."""


def number(value):
    """Three digits: runs differ by more than a fourth would show."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def row_names(corpora):
    return list(dict.fromkeys(row for results in corpora.values() for figures in results.values() for row in figures))


def costs(results, row):
    return [results.get(server, {}).get(row) for server in ("clangd", "xrefd")]


def ratio(results, row):
    """clangd's cost divided by ours. None for a count, or without both costs."""
    theirs, ours = costs(results, row)
    return theirs / ours if theirs and ours and not row.startswith("(") else None


def ratio_text(value):
    if value is None:
        return ""
    return f"{value:.{0 if value >= 10 else 1 if value >= 2 else 2}f}\N{MULTIPLICATION SIGN}"


def comparison(corpora):
    """One table from {corpus name: results}."""
    header, rows = [""], {row: [row] for row in row_names(corpora)}
    for name, results in corpora.items():
        header += [f"{name}: clangd", "xrefd", "ratio"]
        for row, cells in rows.items():
            cells += [*map(number, costs(results, row)), ratio_text(ratio(results, row))]
    return markdown(header, rows.values())
