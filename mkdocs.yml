site_name: dnnuo-tf
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: index.md
  - Your data:
      - Tables and files: data.md
      - Text and photographs: text-and-photographs.md
      - Raw images and signals: images-and-signals.md
      - The command and the estimators: classifiers.md
  - Trust it, and label more: trust.md
  - Serve: serving.md
  - Your own Keras model:
      - Layers: layers.md
      - Models: models.md
      - Long runs and GPUs: long-runs.md
  - How the methods work: methods.md
  - Results:
      - Error rates: results.md
      - Speed: speed.md
      - Data sets: datasets.md
  - API reference: api.md
