name: napari-robust-templates
display_name: Robust Templates
categories: [Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-robust-templates.fit_template
      title: Fit Template
      python_name: napari_robust_templates.widgets.fit_template:FitTemplateWidget
    - id: napari-robust-templates.posterior
      title: Posterior
      python_name: napari_robust_templates.widgets.posterior:PosteriorWidget
    - id: napari-robust-templates.read_images
      title: Open NIfTI, DICOM or TIFF with spacing and units
      python_name: napari_robust_templates.io.napari_readers:get_image_reader
    - id: napari-robust-templates.read_results
      title: Open a saved result
      python_name: napari_robust_templates.io.napari_results:get_result_reader
    - id: napari-robust-templates.write_result
      title: Save a result
      python_name: napari_robust_templates.io.napari_results:write_result
    - id: napari-robust-templates.sample_cell
      title: Open the cell sample
      python_name: napari_robust_templates.samples.napari_samples:cell
    - id: napari-robust-templates.sample_coins
      title: Open the coins sample
      python_name: napari_robust_templates.samples.napari_samples:coins
    - id: napari-robust-templates.sample_nuclei_3d
      title: Open the 3-D nuclei sample
      python_name: napari_robust_templates.samples.napari_samples:nuclei_3d
    - id: napari-robust-templates.sample_crawling_cell
      title: Open the time-lapse sample
      python_name: napari_robust_templates.samples.napari_samples:crawling_cell
  widgets:
    - command: napari-robust-templates.fit_template
      display_name: Fit Template
    - command: napari-robust-templates.posterior
      display_name: Posterior
      tabify: true
  menus:
    napari/layers/segment:
      - command: napari-robust-templates.fit_template
    napari/layers/measure:
      - command: napari-robust-templates.posterior
  readers:
    - command: napari-robust-templates.read_images
      filename_patterns: ["*.nii", "*.nii.gz", "*.dcm", "*.dicom", "*.ima", "*.tif", "*.tiff", "*.btf", "*.tf8"]
      accepts_directories: true
    - command: napari-robust-templates.read_results
      filename_patterns: ["*.npz"]
  writers:
    - command: napari-robust-templates.write_result
      display_name: Robust Templates result
      layer_types: ["vectors*", "surface*", "image*", "labels*"]
      filename_extensions: [".npz"]
  sample_data:
    - command: napari-robust-templates.sample_cell
      key: cell
      display_name: Cell (phase image)
    - command: napari-robust-templates.sample_coins
      key: coins
      display_name: Coins
    - command: napari-robust-templates.sample_nuclei_3d
      key: nuclei_3d
      display_name: Nuclei (3-D, simulated)
    - command: napari-robust-templates.sample_crawling_cell
      key: crawling_cell
      display_name: Crawling cell (time-lapse, two channels, simulated)
