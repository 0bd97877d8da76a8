"""How many rows a model gets at once, and how they reach its device."""

import torch
from torch import Tensor

# On a CPU, batches whose inputs and activations stay in cache are the fastest. Counted in values.
_CPU_INPUT_VALUES = 1_250_000
_CPU_ACTIVATION_VALUES = 6_500_000
_MOST_ROWS = 16_384
# A forward pass holds a few activations at once, and convolutions want workspace beside them.
_GPU_BYTES_PER_ACTIVATION_VALUE = 64


def default_batch_size(device: torch.device, inputs: int, widest_activation: int) -> int:
    """Rows per batch, given the values in one row's input and in its widest activation."""
    widest = max(inputs, widest_activation)
    if device.type == "cuda":
        rows = torch.cuda.mem_get_info(device)[0] // (widest * _GPU_BYTES_PER_ACTIVATION_VALUE)
    else:
        rows = min(_CPU_INPUT_VALUES // inputs, _CPU_ACTIVATION_VALUES // widest)
    rows = min(max(rows, 1), _MOST_ROWS)
    return 1 << (rows.bit_length() - 1)  # a power of two divides evenly among threads


def move(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor` on `device`, without making the host wait for a GPU."""
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
