"""Registration of a group of images with no reference, and their appearance model."""
