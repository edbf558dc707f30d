"""Fit and predict with Dask collections, a partition at a time. Importing this imports Dask."""
