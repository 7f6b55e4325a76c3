"""Fit deformable templates to images, robustly and with honest uncertainty."""
