"""Limits far above what real files need, past which a file would exhaust time or memory."""

MAX_CELLS = 100_000
"""In one row."""
MAX_LINE_BYTES = 16 * 2**20
MAX_JSON_DEPTH = 200
MAX_JSON_BYTES = 512 * 2**20
"""Of a JSON file that is one value, and so cannot be read in parts."""
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 64 * 2**20


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise ValueError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which is past the limit;"
            " if it is sound, unpack it or save it as CSV"
        )


def check_cells(name: str, n_cells: int) -> None:
    if n_cells > MAX_CELLS:
        raise ValueError(f"{name} has a row of over {MAX_CELLS:,} cells, which is past the limit")
