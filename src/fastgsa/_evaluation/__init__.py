"""Judging explanations and rankings against a model."""
