"""Recipes, and running one on many files."""
