"""The endings of image files. They stand apart from the readers, whose libraries are slow to load."""

DICOM = (".dcm", ".dicom", ".ima")
NIFTI = (".nii", ".nii.gz")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".gif")
TIFF = (".tif", ".tiff", ".btf", ".tf8")
