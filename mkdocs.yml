site_name: rlplug
use_directory_urls: false
exclude_docs: tables.py
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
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
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - Guides:
      - your-simulator.md
      - first-lesson.md
      - tutorial.md
  - Using rlplug:
      - commands.md
      - training.md
      - experiments.md
      - pictures.md
      - runs.md
      - simulators.md
  - How it works:
      - defaults.md
      - scoring.md
      - optima.md
      - solvers.md
  - What is built in:
      - agents.md
      - environments.md
      - studies.md
  - Environments:
      - envs/tables.md
      - envs/gridworld.md
      - envs/recycling-robot.md
      - envs/teaching.md
      - envs/chains.md
      - envs/ising.md
      - envs/swimmer.md
      - envs/trap.md
      - envs/qubit.md
      - envs/zermelo.md
      - envs/fluids.md
  - Extending it:
      - plugins.md
      - checks.md
      - architecture.md
  - Measurements:
      - results.md
      - performance.md
  - API reference:
      - api/using.md
      - api/models.md
      - api/agents.md
      - api/environments.md
      - api/plugins.md
