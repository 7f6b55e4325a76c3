name: napari-robust-templates
display_name: Robust Templates
categories: [Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-robust-templates.read_images
      title: Open NIfTI, DICOM or TIFF with spacing and units
      python_name: napari_robust_templates.io.napari_readers:get_image_reader
  readers:
    - command: napari-robust-templates.read_images
      filename_patterns: ["*.nii", "*.nii.gz", "*.dcm", "*.dicom", "*.ima", "*.tif", "*.tiff", "*.btf", "*.tf8"]
      accepts_directories: true
