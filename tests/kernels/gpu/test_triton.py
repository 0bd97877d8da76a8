import runpy
from unittest.mock import PropertyMock, patch

import pytest
import torch
import triton

from fastgsa._kernels.gpu import _triton


@pytest.mark.parametrize("error", [RuntimeError("no C compiler"), PermissionError("read-only")])
def test_a_triton_that_cannot_start_counts_as_missing_and_says_why(error):
    with (
        patch.object(torch.cuda, "is_available", return_value=True),
        patch.object(type(triton.runtime.driver), "active", PropertyMock(side_effect=error)),
        pytest.raises(ImportError, match=f"Triton cannot start.*{error}"),
    ):
        runpy.run_path(_triton.__file__)
