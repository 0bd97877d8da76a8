"""The Triton or CUDA version of each kernel. Tensors in, tensors out, on one device."""
