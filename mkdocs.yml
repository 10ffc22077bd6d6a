site_name: graphcert
site_description: Prove that a graph model's answer survives an attack.
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [attr_list, tables, toc]
hooks: [docs/hooks/generated.py]
exclude_docs: /hooks/
extra_css: [reference/reference.css]
plugins:
  - search
  - autorefs: {link_titles: false}
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/hooks/surface.py]
            docstring_options:
              returns_multiple_items: false
              warn_missing_types: false
            filters: ["!^_"]
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start here: index.md
  - Tutorials:
      - Your GNN on a network: tutorials/network.md
      - Your model of molecules: tutorials/molecules.md
      - Structure-aware noise: tutorials/noise.md
  - Concepts:
      - The guarantee: concepts/guarantee.md
      - Budgets: concepts/budgets.md
      - The floor: concepts/floor.md
      - The three proofs: concepts/proofs.md
      - Glossary: concepts/glossary.md
  - How to:
      - Read your data: how-to/data.md
      - Bring your own model: how-to/models.md
      - Train a robust classifier: how-to/defend.md
      - Read a result: how-to/results.md
      - Deploy a classifier: how-to/deploy.md
      - Certify the nodes of a network: how-to/nodes.md
      - Certify other attacks: how-to/threats.md
      - Bound values and several tasks: how-to/values.md
      - Choose the noise: how-to/noise.md
      - Evaluate and compare: how-to/evaluate.md
      - Attack a model: how-to/attack.md
      - Run long jobs: how-to/long-runs.md
  - Method and results:
      - The method: method.md
      - The method in detail: details.md
      - Results: results.md
  - Reference:
      - Data: reference/data.md
      - Input files: reference/files.md
      - Threats and noise: reference/threats.md
      - Models: reference/models.md
      - Classifiers: reference/classifiers.md
      - Results: reference/results.md
      - Plots: reference/plots.md
      - Commands: reference/commands.md
  - For developers:
      - Stored formats: appendix/formats.md
      - Benchmarks: appendix/benchmarks.md
