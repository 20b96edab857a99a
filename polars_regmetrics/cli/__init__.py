"""The `regmetrics` command."""

import contextlib
import signal
import sys
from collections.abc import Sequence

import polars as pl

from polars_regmetrics.cli.arguments import parser
from polars_regmetrics.cli.terminal import complain

BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if sys.platform != "win32":  # Polars' handler would let a read of standard input carry on
        signal.siginterrupt(signal.SIGINT, True)
    try:
        arguments = parser().parse_args(argv)
        status: int = arguments.run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (
        ValueError,
        TypeError,
        OSError,
        ModuleNotFoundError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        message = str(error)
        if type(error).__module__.startswith("polars."):
            message = message.partition("\n")[0]  # the rest is Polars' plan
    except Exception as error:  # Python would exit with 1, which means a failed gate
        message = f"{type(error).__name__}: {error}"
    else:
        return status
    with contextlib.suppress(OSError):
        complain(f"error: {message}")
    return BAD_INPUT
