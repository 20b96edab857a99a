site_name: polars_regmetrics
theme: readthedocs
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guide:
      - tables.md
      - comparing.md
      - forecasts.md
      - selection.md
      - time-windows.md
      - files.md
      - large-data.md
      - states.md
      - command-line.md
      - charts.md
      - custom-metrics.md
  - Look-up:
      - rules.md
      - reliability.md
      - reference.md
      - scikit-learn.md
      - benchmarks.md
  - architecture.md
