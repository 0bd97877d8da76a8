"""Dependence in a data set alone: the Xi method and HSIC."""
