"""Public names that load on first use, so that an import costs neither numba nor torch."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(
    module: str, homes: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A module's `__getattr__`, `__dir__` and `__all__`, from where in fastgsa each name lives."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home = import_module(f"fastgsa.{homes[name]}")
        value = home if homes[name] == name else getattr(home, name)
        setattr(sys.modules[module], name, value)
        return value

    return load, lambda: sorted(homes), list(homes)
