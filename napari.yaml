name: napari-robust-templates
display_name: Robust Templates
categories: [Segmentation, Transformations, Measurement, IO]
contributions:
  commands:
    - id: napari-robust-templates.fit_template
      title: Fit Template
      python_name: napari_robust_templates.widgets.fit_template:FitTemplateWidget
    - id: napari-robust-templates.train_model
      title: Train Model
      python_name: napari_robust_templates.widgets.train_model:TrainModelWidget
    - id: napari-robust-templates.segment_regions
      title: Segment Regions
      python_name: napari_robust_templates.widgets.segment_regions:SegmentRegionsWidget
    - id: napari-robust-templates.match_points
      title: Match Points
      python_name: napari_robust_templates.widgets.match_points:MatchPointsWidget
    - id: napari-robust-templates.match_gels
      title: Match Gels
      python_name: napari_robust_templates.widgets.match_gels:MatchGelsWidget
    - id: napari-robust-templates.register_group
      title: Register Group
      python_name: napari_robust_templates.widgets.register_group:RegisterGroupWidget
    - id: napari-robust-templates.robust_fit
      title: Robust Fit
      python_name: napari_robust_templates.widgets.robust_fit:RobustFitWidget
    - id: napari-robust-templates.align_images
      title: Align Images
      python_name: napari_robust_templates.widgets.align_images:AlignImagesWidget
    - id: napari-robust-templates.batch
      title: Batch
      python_name: napari_robust_templates.widgets.batch:BatchWidget
    - id: napari-robust-templates.track_tags
      title: Track Tags
      python_name: napari_robust_templates.widgets.track_tags:TrackTagsWidget
    - id: napari-robust-templates.strain_plots
      title: Strain Plots
      python_name: napari_robust_templates.widgets.strain_plots:StrainPlotsWidget
    - id: napari-robust-templates.apply_warp
      title: Apply Warp
      python_name: napari_robust_templates.widgets.apply_warp:ApplyWarpWidget
    - id: napari-robust-templates.posterior
      title: Posterior
      python_name: napari_robust_templates.widgets.posterior:PosteriorWidget
    - id: napari-robust-templates.read_images
      title: Open an image with its spacing and units
      python_name: napari_robust_templates.io.napari_readers:get_image_reader
    - id: napari-robust-templates.read_marks
      title: Open points, outlines or meshes on their image
      python_name: napari_robust_templates.io.marks.napari_reader:get_marks_reader
    - id: napari-robust-templates.read_results
      title: Open a saved result
      python_name: napari_robust_templates.io.napari_results:get_result_reader
    - id: napari-robust-templates.write_result
      title: Save a result
      python_name: napari_robust_templates.io.napari_results:write_result
    - id: napari-robust-templates.export_layers
      title: Export a layer or a result
      python_name: napari_robust_templates.io.exports.napari_writers:write_layers
    - id: napari-robust-templates.export_warp
      title: Export a warp
      python_name: napari_robust_templates.io.exports.napari_writers:write_warp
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
    - id: napari-robust-templates.sample_nuclei_field
      title: Open the field of nuclei sample
      python_name: napari_robust_templates.samples.napari_samples:nuclei_field
    - id: napari-robust-templates.sample_growing_colony
      title: Open the growing colony sample
      python_name: napari_robust_templates.samples.napari_samples:growing_colony
    - id: napari-robust-templates.sample_points_2d
      title: Open the 2-D point sets sample
      python_name: napari_robust_templates.samples.napari_samples:points_2d
    - id: napari-robust-templates.sample_points_3d
      title: Open the 3-D point sets sample
      python_name: napari_robust_templates.samples.napari_samples:points_3d
    - id: napari-robust-templates.sample_gels
      title: Open the gels sample
      python_name: napari_robust_templates.samples.napari_samples:gels
    - id: napari-robust-templates.sample_tagged_cine
      title: Open the tagged cine sample
      python_name: napari_robust_templates.samples.napari_samples:tagged_cine
    - id: napari-robust-templates.sample_traced_hands
      title: Open the traced hands sample
      python_name: napari_robust_templates.samples.napari_samples:traced_hands
    - id: napari-robust-templates.sample_traced_leaves
      title: Open the leaves with landmarks sample
      python_name: napari_robust_templates.samples.napari_samples:traced_leaves
    - id: napari-robust-templates.sample_blurred_fibres
      title: Open the blurred fibres sample
      python_name: napari_robust_templates.samples.napari_samples:blurred_fibres
    - id: napari-robust-templates.sample_blurred_fibres_3d
      title: Open the 3-D blurred fibres sample
      python_name: napari_robust_templates.samples.napari_samples:blurred_fibres_3d
    - id: napari-robust-templates.sample_two_channel_puncta
      title: Open the two-channel puncta sample
      python_name: napari_robust_templates.samples.napari_samples:two_channel_puncta
    - id: napari-robust-templates.sample_deformed_cells
      title: Open the deformed cells sample
      python_name: napari_robust_templates.samples.napari_samples:deformed_cells
    - id: napari-robust-templates.sample_points_on_circles
      title: Open the points on circles sample
      python_name: napari_robust_templates.samples.napari_samples:points_on_circles
    - id: napari-robust-templates.sample_drifting_stack
      title: Open the drifting stack sample
      python_name: napari_robust_templates.samples.napari_samples:drifting_stack
  widgets:
    - command: napari-robust-templates.fit_template
      display_name: Fit Template
      tabify: true
    - command: napari-robust-templates.train_model
      display_name: Train Model
      tabify: true
    - command: napari-robust-templates.segment_regions
      display_name: Segment Regions
      tabify: true
    - command: napari-robust-templates.match_points
      display_name: Match Points
      tabify: true
    - command: napari-robust-templates.match_gels
      display_name: Match Gels
      tabify: true
    - command: napari-robust-templates.register_group
      display_name: Register Group
      tabify: true
    - command: napari-robust-templates.robust_fit
      display_name: Robust Fit
      tabify: true
    - command: napari-robust-templates.align_images
      display_name: Align Images
      tabify: true
    - command: napari-robust-templates.track_tags
      display_name: Track Tags
      tabify: true
    - command: napari-robust-templates.strain_plots
      display_name: Strain Plots
      tabify: true
    - command: napari-robust-templates.apply_warp
      display_name: Apply Warp
      tabify: true
    - command: napari-robust-templates.posterior
      display_name: Posterior
      tabify: true
    - command: napari-robust-templates.batch
      display_name: Batch
      tabify: true
  menus:
    napari/layers/segment:
      - command: napari-robust-templates.fit_template
      - command: napari-robust-templates.train_model
      - command: napari-robust-templates.segment_regions
    napari/layers/register:
      - command: napari-robust-templates.match_points
      - command: napari-robust-templates.match_gels
      - command: napari-robust-templates.register_group
      - command: napari-robust-templates.align_images
    napari/layers/track:
      - command: napari-robust-templates.track_tags
    napari/layers/transform:
      - command: napari-robust-templates.apply_warp
    napari/layers/measure:
      - command: napari-robust-templates.posterior
      - command: napari-robust-templates.strain_plots
      - command: napari-robust-templates.robust_fit
  readers:
    - command: napari-robust-templates.read_images
      filename_patterns: ["*.nii", "*.nii.gz", "*.dcm", "*.dicom", "*.ima", "*.tif", "*.tiff", "*.btf", "*.tf8",
                          "*.zarr", "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.gif"]
      accepts_directories: true
    - command: napari-robust-templates.read_marks
      filename_patterns:
        ["*.csv", "*.tsv", "*.txt", "*.xlsx", "*.roi", "*.zip", "*.tps", "*.pts", "*.asf", "*.fcsv", "*.json",
         "*.ply", "*.stl", "*.vtk"]
    - command: napari-robust-templates.read_results
      filename_patterns: ["*.npz"]
  writers:
    - command: napari-robust-templates.write_result
      display_name: Robust Templates result
      layer_types: ["vectors*", "surface*", "image*", "labels*", "points*", "tracks*"]
      filename_extensions: [".npz"]
    - command: napari-robust-templates.export_layers
      display_name: For Fiji, Slicer, R or Excel
      layer_types: ["vectors*", "surface*", "image*", "labels*", "points*", "tracks*", "shapes*"]
      filename_extensions:
        [".tif", ".tiff", ".nii.gz", ".nii", ".zip", ".roi", ".vtk", ".ply", ".stl", ".mrk.json",
         ".json", ".fcsv", ".tps", ".pts", ".csv", ".xlsx"]
    - command: napari-robust-templates.export_warp
      display_name: Warp for ITK or BigWarp
      layer_types: ["vectors*", "surface*", "image*", "labels*", "points*", "tracks*", "shapes*"]
      filename_extensions: [".nii.gz", ".nii", ".csv", ".zip"]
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
    - command: napari-robust-templates.sample_nuclei_field
      key: nuclei_field
      display_name: Field of nuclei with rough labels (simulated)
    - command: napari-robust-templates.sample_growing_colony
      key: growing_colony
      display_name: Growing colony with rough labels (time-lapse, simulated)
    - command: napari-robust-templates.sample_points_2d
      key: points_2d
      display_name: Point sets (2-D, simulated)
    - command: napari-robust-templates.sample_points_3d
      key: points_3d
      display_name: Point sets (3-D, simulated)
    - command: napari-robust-templates.sample_gels
      key: gels
      display_name: Gels (six, simulated)
    - command: napari-robust-templates.sample_tagged_cine
      key: tagged_cine
      display_name: Tagged cardiac cine (simulated)
    - command: napari-robust-templates.sample_traced_hands
      key: traced_hands
      display_name: Hands with tracings (simulated)
    - command: napari-robust-templates.sample_traced_leaves
      key: traced_leaves
      display_name: Leaves with landmarks (simulated)
    - command: napari-robust-templates.sample_blurred_fibres
      key: blurred_fibres
      display_name: Blurred fibres (simulated)
    - command: napari-robust-templates.sample_blurred_fibres_3d
      key: blurred_fibres_3d
      display_name: Blurred fibres (3-D, simulated)
    - command: napari-robust-templates.sample_two_channel_puncta
      key: two_channel_puncta
      display_name: Puncta (two channels, simulated)
    - command: napari-robust-templates.sample_deformed_cells
      key: deformed_cells
      display_name: Deformed cells (a group, simulated)
    - command: napari-robust-templates.sample_points_on_circles
      key: points_on_circles
      display_name: Points on circles, with outliers (simulated)
    - command: napari-robust-templates.sample_drifting_stack
      key: drifting_stack
      display_name: Drifting spots (time-lapse, simulated)
