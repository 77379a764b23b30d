"""Printing results as the tables that the manual holds."""


def table(header, rows=()):
    """Rows are printed as they come, so more can follow through `row`."""
    print()
    row(*header)
    print("|---" * len(header) + "|", flush=True)
    for cells in rows:
        row(*cells)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
