"""Replicated SGD, and tracking a model while it trains."""
