"""The one way in which CPU kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# Lets sums vectorise. Unlike `fastmath=True`, it keeps the meaning of NaN and infinity.
REORDER_SUMS = {"reassoc", "contract"}
# No kernel is called from C, and leaving out the wrapper for that shortens a compile.
_ALWAYS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile on first call: serial, without the GIL, and cached on disk where that is possible."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(**_ALWAYS, **options)(function)
        with suppress(RuntimeError):  # numba found no folder that it can write to
            compiled.enable_caching()
        return compiled

    return compile_lazily
