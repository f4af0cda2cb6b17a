# The manual. `make docs` builds it into build/site.
site_name: Quickwood
site_description: Gradient-boosted trees on GPUs and CPUs, with LightGBM's interface and model files
site_url: !ENV [QUICKWOOD_SITE, null]
repo_url: !ENV [QUICKWOOD_REPOSITORY, null]
edit_uri: ""
site_dir: build/site
use_directory_urls: false
strict: true

nav:
  - Start:
      - Quickwood: index.md
      - Installing: install.md
      - A first model: quickstart.md
      - Moving from LightGBM: migrating.md
  - Guides:
      - Python: python.md
      - R: r.md
      - The command line: cli.md
      - Data:
          - Data in Python: inputs.md
          - Data files: data-files.md
          - Datasets and bins: datasets.md
      - Models:
          - Training: training.md
          - Objectives and metrics: objectives.md
          - Predicting and explaining: prediction.md
      - Hardware:
          - Choosing a device: devices.md
          - Several GPUs and machines: distributed.md
  - Reference:
      - Parameters: parameters.md
      - Python:
          - Training and tuning: python-training.md
          - Dataset: python-dataset.md
          - Booster: python-booster.md
          - scikit-learn estimators: python-sklearn.md
          - Dask estimators: python-dask.md
          - Callbacks: python-callbacks.md
          - Plots: python-plotting.md
          - Logging, errors, drop-in: python-other.md
      - C: c-api.md
      - Model files: models.md
      - Differences from LightGBM: differences.md
      - Limits: limits.md
      - Performance: performance.md
      - Changelog: repository/CHANGELOG.md
  - Internals:
      - Architecture: architecture.md
      - File formats: formats.md
      - Kernels: kernels.md
      - Scaling: scaling.md
      - The GPU emulator: emulator.md
      - Contributing: repository/CONTRIBUTING.md
      - Releasing: releasing.md

not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own, so that nothing comes from another host
  icon:
    logo: material/pine-tree
  favicon: assets/favicon.svg
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      accent: teal
      toggle: { icon: material/weather-night, name: Dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      accent: teal
      toggle: { icon: material/weather-sunny, name: Light }
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.follow

extra:
  social:
    - { icon: fontawesome/brands/python, name: Quickwood on PyPI, link: "https://pypi.org/project/quickwood/" }

extra_css: [assets/manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 3 }

hooks: [tools/manual_links.py, tools/manual_parameters.py]

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [clients/python]
          options:
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            filters: ["!^_", "!^is_mock$"]
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
