"""Every public function, in cases in which every two values of the factors meet.

To add a function, write in one of the `check_*` modules, or in a new one:

    @covers("name")
    def name(case):
        table = rm.name(case.data, "y", "pred", **case.options)
        expected = [labels | {"column": ...} for labels, rows in segments(case)]
        assert_rows(case.collected(table), expected)

A metric needs only its entry in `tests/oracle.py`.
"""

import importlib
import pkgutil

import pytest

_MODULES = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
pytest.register_assert_rewrite(*_MODULES)

for _name in _MODULES:
    if ".check_" in _name:
        importlib.import_module(_name)
