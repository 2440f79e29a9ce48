site_name: pywgsl
site_dir: build/site
strict: true
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Many public names are made by decorators and tables, which only an import shows.
            force_inspection: true
            filters:
              - "!^_"
              # An import shows these with the docstring of their value. Their classes describe them.
              - "!^(annotations|dtype|gpu|rank|reason|shape|spread|strides|type|wall|wgpu)$"
            members_order: alphabetical
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Start: [tutorial.md, examples.md, porting.md]
  - Writing kernels: [language.md, programs.md, values.md, builtins.md, gradients.md, debugging.md]
  - Running them: [runtime.md, show.md, tuning.md, performance.md]
  - Libraries: [arrays.md, operators.md, models.md]
  - Shipping: [dump.md, export.md, replays.md]
  - api.md
  - Contributing: [architecture.md, development.md]
