site_name: splatview
site_description: A fast, exact Gaussian-splat renderer for Python
site_dir: build/site
use_directory_urls: false  # The built site also opens straight from the disk.
hooks: [scripts/docs_site.py]
watch: [splatview, README.md]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

# The hook adds the API reference, and lists any page that is missing here under "More".
nav:
  - Home: index.md
  - Using it:
      - viewer.md
      - cli.md
      - headless.md
      - cpu.md
      - embedding.md
      - pygfx.md
      - sensor.md
      - features.md
      - cleaning.md
      - cameras.md
      - wide-cameras.md
      - depth.md
  - Files:
      - formats.md
      - convert.md
      - compression.md
      - levels.md
      - trainers.md
      - camera-files.md
  - Inside:
      - architecture.md
      - sorting.md
      - performance.md
      - platforms.md
      - cpu.md
      - contributing.md

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - admonition
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
