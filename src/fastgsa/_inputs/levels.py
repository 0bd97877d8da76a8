"""Features of text or categories, as codes of their levels with -1 for missing."""

import re
from typing import Any

import numpy as np

RARE_LEVEL_ROWS = 10
_LEVELS_TRIED = 100
_DECLARED = ("category", "Categorical", "Enum", "dictionary")  # in pandas, polars and Arrow
# With a decimal point, a decimal comma or separated thousands. Plain digits may be ids.
_FRACTION = r"\d*[.,]\d+|\d{1,3}(,\d{3})+(\.\d+)?|\d{1,3}(\.\d{3})+,\d+|\d(?=e-)"
_WRITTEN_NUMBER = re.compile(rf"\s*[-+]?[$€£]?({_FRACTION})([eE][-+]?\d+)?\s*[%€]?\s*")


def pool_rare_levels(codes: np.ndarray) -> np.ndarray:
    """Renumber level codes from 0, with one last code for all rare levels. -1 stays."""
    common = _rows_by_level(codes) >= RARE_LEVEL_ROWS
    renumbered = np.where(common, np.cumsum(common) - 1, np.count_nonzero(common))
    return np.append(renumbered, -1)[codes]


def refuse_numbers_as_text(name: str, dtype: Any, codes: np.ndarray, levels: np.ndarray) -> None:
    """Measurements held as text are mostly rare levels, and pooling those would erase them.

    Codes such as ICD-9's look the same, so a categorical `dtype` is taken at its word.
    """
    tried = [str(level) for level in levels[:: 1 + len(levels) // _LEVELS_TRIED]]
    numbers = [text for text in tried if _WRITTEN_NUMBER.fullmatch(text)]
    if 2 * len(numbers) > len(tried) and not str(dtype).startswith(_DECLARED):
        rows = _rows_by_level(codes)
        if 4 * rows[rows < RARE_LEVEL_ROWS].sum() > len(codes):
            raise ValueError(
                f"{name} holds numbers as text, such as {numbers[0]!r}; convert it, say with "
                "pandas.to_numeric, or with .astype('category') if they are codes."
            )


def _rows_by_level(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes.ravel() + np.int64(1), minlength=2)[1:]
