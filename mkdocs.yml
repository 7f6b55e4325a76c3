site_name: Robust Templates
use_directory_urls: false  # so that the built pages also open as files
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # the default fonts come from the network
  features: [content.code.copy, navigation.sections, toc.integrate]

extra_css: [tables.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # GitHub's anchors, so that a link works both here and in the repository
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/reference_docstrings.py]
            docstring_style: null
            filters: ["!^_", "!_steps$", "!^[A-Z_]{3,}$"]  # nor the widgets' generators, nor constants
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start: index.md
  - How to:
      - outlines.md
      - objects.md
      - finding-objects.md
      - following.md
      - ventricles.md
      - training.md
      - regions.md
      - matching.md
      - gels.md
      - tagging.md
      - groups.md
      - robust-fitting.md
      - aligning.md
      - first-study.md
      - chaining.md
  - In napari:
      - napari.md
      - napari-objects.md
      - napari-training.md
      - napari-regions.md
      - napari-matching.md
      - napari-tagging.md
      - napari-groups.md
      - napari-robust-fitting.md
  - Background:
      - choosing.md
      - intervals.md
      - method.md
      - benchmarks.md
  - Reference:
      - more-templates.md
      - curvature.md
      - warps.md
      - batch.md
      - reading-images.md
      - reading-marks.md
      - exporting.md
      - saved-results.md
      - limits.md
      - api.md
      - architecture.md
