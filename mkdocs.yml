site_name: seedwise
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
plugins:
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
            docstring_section_style: list
            heading_level: 3
            filters: ["!^_", "!^(of|grids|from_.*|prepare|build_module|candidates|for_sweep|is_undertrained)$"]
            inherited_members: [fit, predict, predict_proba, score, update, result]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
