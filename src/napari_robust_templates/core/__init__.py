"""Pixel grids, input checks, options, results and their file, threads."""
