site_name: fabdispatch
site_description: Study dispatching in factories.
strict: true
use_directory_urls: false  # So that the site opens from the disk.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to:
      - Install: install.md
      - Write a policy, and record it: experts-and-logs.md
      - Compare policies: evaluation.md
      - Imitate a log: imitation.md
      - Learn from your own log: your-own-log.md
      - Understand a model: understanding-a-model.md
      - Fine-tune a policy: fine-tuning.md
      - Schedule job shops: job-shops.md
      - Predict a shop's efficiency: efficiency.md
      - Export to Minari: minari.md
      - Use more cores, or a cluster: clusters.md
      - Add a rule or a column: extending.md
      - Add a rule or a column: extending.md
  - Reference:
      - Commands: commands.md
      - Python: api.md
      - The fab environment: fab-environment.md
      - Look-ahead columns and rules: lookahead.md
      - Look-ahead columns and fab rules: lookahead.md
      - Fab models: fab-models.md
      - SMT2020 folders: smt2020.md
      - Job-shop instances: job-shop-instances.md
      - How tables are read: tables.md
      - Job-shop solvers: job-shop-solvers.md
      - Files that are written: files.md
      - Glossary: glossary.md
  - Background:
      - Results: results.md
      - The selection paper: selection-paper.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  *.py
  __pycache__/

hooks: [docs/reference.py]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            separate_signature: true
