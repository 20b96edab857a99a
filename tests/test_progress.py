"""Who is shown that long work is still running."""

import io
import sys
import time

import pytest

from polars_regmetrics.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize("stream", [Terminal, Notebook, io.StringIO])
def test_people_see_the_outermost_activity_and_logs_do_not(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", shown := stream())
    with progress("Reviewing"), progress("Searching"):
        for _ in range(20 if stream is io.StringIO else 600):
            time.sleep(0 if shown.getvalue() else 0.05)
    assert ("Reviewing..." in shown.getvalue()) == (stream is not io.StringIO)
    assert "Searching" not in shown.getvalue()
