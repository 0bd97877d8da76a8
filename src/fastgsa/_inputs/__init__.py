"""User data to checked arrays. Nothing here imports torch, pandas or polars."""
