"""Readers of the dataset formats. Each reads in place and never writes into a dataset."""
