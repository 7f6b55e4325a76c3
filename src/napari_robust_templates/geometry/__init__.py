"""Robust fitting of lines, shapes and transforms: a ρ-function, a scale and a search."""
