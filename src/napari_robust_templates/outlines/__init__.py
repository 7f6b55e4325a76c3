"""Fitting one template to one image, and sampling its posterior."""
