"""Joint deconvolution and segmentation of regions of any shape."""
