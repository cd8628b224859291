# `make docs` builds the manual into site/.
site_name: fisher-da-tf
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/hooks.py]
plugins:
  - search
  - autorefs
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - notebook.md
  - How do I…:
      - how-to/judge.md
      - how-to/label.md
      - how-to/accuracy.md
      - how-to/names.md
      - how-to/tables.md
      - how-to/unknown.md
      - how-to/sources.md
      - how-to/resume.md
      - how-to/tune.md
      - how-to/devices.md
      - how-to/serve.md
      - how-to/monitor.md
      - how-to/add-class.md
      - how-to/keras.md
      - how-to/extend.md
  - Reference:
      - reference/inputs.md
      - reference/outputs.md
      - reference/settings.md
      - reference/api.md
      - glossary.md
  - Background:
      - method.md
      - results.md
      - paper.md
      - performance.md
      - code.md
