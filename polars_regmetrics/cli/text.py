"""Text files as lines."""

import shutil
from collections.abc import Iterator


def lines_of(path: str, name: str) -> Iterator[str]:
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError("it holds a NUL character")
                yield line
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not UTF-8 text ({error}); name its encoding, as in --encoding cp1252"
            " or --encoding utf-16"
        ) from error


def to_utf8(path: str, name: str, encoding: str, target: str) -> str:
    try:
        with (
            open(path, encoding=encoding, newline="") as text,
            open(target, "w", encoding="utf-8", newline="") as converted,
        ):
            shutil.copyfileobj(text, converted)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"cannot read {name} with --encoding {encoding}: {error}") from error
    return target
