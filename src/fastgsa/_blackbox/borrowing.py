"""Borrowing a user's model for the length of a call."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import nn

from fastgsa._blackbox.batching import keep_freed_memory
from fastgsa._blackbox.callers import Caller, Context, FunctionCaller
from fastgsa._blackbox.module_caller import ModuleCaller
from fastgsa._blackbox.outputs import Output, check_output
from fastgsa._blackbox.probe import Probe
from fastgsa._blackbox.runner import Runner
from fastgsa._blackbox.samples import Samples
from fastgsa._blackbox.state import Loan
from fastgsa._distributed import check_same_data
from fastgsa._inputs.options import check_count
from fastgsa._kernels.arrays import to_numpy

Model: TypeAlias = nn.Module | Callable[..., Any]


@contextmanager
def running(
    model: Model,
    samples: Samples,
    *,
    output: Output = None,
    classes: bool = False,
    batch_size: int | None = None,
    exact: bool = False,
    side_inputs: Mapping[str, Any] | None = None,
) -> Iterator[Runner]:
    """Borrow `model`, in eval mode and without gradients. Do all torch work inside this block.

    Args:
        model: A module, or a function of a batch.
        samples: The data. A few rows are run at once, to learn what the model takes and returns.
        output: What to read from the model, as in the public functions.
        classes: Read one score per class, for use with labels: log-probabilities, unless
            `output` is "probability". A single logit or probability becomes two columns.
        batch_size: Rows per call. The default fits the cache, or the GPU's free memory.
        exact: Switch autocast and TF32 off, run a half-precision module as a float32 copy, and
            refuse the logarithm of a probability of 0 in place of clipping it.
        side_inputs: Keyword arguments for the model. Tensors and arrays hold one row per sample.
    """
    check_output(output)
    if batch_size is not None:
        batch_size = check_count("batch_size", batch_size)
    ends = np.array([0, samples.count - 1])
    check_same_data(samples.name, lambda: (samples.count, to_numpy(samples.read(ends))))
    keep_freed_memory()
    with Loan() as loan, torch.no_grad():
        context = Context(output if callable(output) else None, side_inputs or {}, loan.device)
        loan.evaluation_mode(model)
        caller: Caller
        if isinstance(model, nn.Module):
            caller = ModuleCaller(model, samples, context, at_least_float32=exact)
        else:
            caller = FunctionCaller(model, samples, context)
        if exact:
            loan.full_precision(caller.device)
        probe = Probe(caller, samples, batch_size)
        if loan.partly_training:
            probe.refuse_leftover_training()
        yield Runner(caller, probe, samples, output, classes, exact, batch_size)
