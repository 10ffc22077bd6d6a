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
  - Which proof?: which-proof.md
  - Verifying a GNN: verification.md
  - Molecules: molecules.md
  - The guarantee: guarantee.md
  - Your own model:
      - Functions, built-ins and adapters: your-model.md
      - PyTorch Geometric: pyg.md
  - Your own data: your-data.md
  - Networks: networks.md
  - Choosing the noise: choosing-the-noise.md
  - Nodes: nodes.md
  - Flips of features: features.md
  - Attacks on nodes: node-attacks.md
  - Values and several tasks: values.md
  - Reading a certificate: reading-a-certificate.md
  - Evaluating: evaluating.md
  - Attacks: attacks.md
  - Large runs: large-runs.md
  - The method:
      - Derivation: method.md
      - The paper, again: paper.md
      - Speed: speed.md
  - Reference:
      - Data: reference/data.md
      - Input files: reference/files.md
      - Threats and noise: reference/threats.md
      - Models: reference/models.md
      - Classifiers: reference/classifiers.md
      - Results: reference/results.md
      - Plots: reference/plots.md
      - Commands: reference/commands.md
      - Stored formats: formats.md
