site_name: graphcert
site_description: Prove that a graph model's answer survives an attack.
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, toc]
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
      - Names and commands: reference.md
      - Stored formats: formats.md
