"""The numba version of each kernel. NumPy arrays in, NumPy arrays out."""
