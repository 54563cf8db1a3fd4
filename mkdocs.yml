# `make docs` builds the manual in site/. The built pages load nothing from other hosts, so the
# theme's web fonts are off, and there is no repo_url, whose badge would call GitHub.
site_name: rarescene
site_description: Classification of satellite, aerial and drone imagery with few labels and rare classes
strict: true
use_directory_urls: false # so that links also work when the pages are opened as files

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start here: index.md
  - Tutorials:
      - A raster and points: tutorials/raster.md
      - A crop map: tutorials/crops.md
      - Folders of photos: tutorials/photos.md
      - Comparing remedies: tutorials/remedies.md
  - Bring your data:
      - rasters.md
      - products.md
      - series.md
      - photos.md
      - tables.md
  - Label:
      - labels.md
      - workspace.md
  - Train:
      - training.md
      - unlabelled.md
      - models.md
  - Judge the model:
      - accuracy.md
      - explaining.md
  - Deliver results:
      - maps.md
      - areas.md
      - large-jobs.md
  - Try other methods:
      - remedies.md
      - recipes.md
      - Methods:
          - methods.md
          - methods/augmentation.md
          - methods/fine-tuning.md
          - methods/generators.md
          - methods/fusion.md
          - methods/gm-smo.md
          - methods/hfras.md
      - results.md
      - study.md
  - Work in Python:
      - python.md
      - api.md
  - Look up:
      - reference.md
  - Change the code:
      - extending.md
      - architecture.md

theme:
  name: material
  font: false
  palette:
    primary: teal
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - toc.follow

extra_css:
  - site.css

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub makes, so that one link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
