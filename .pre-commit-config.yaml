# These run the tools of the extra "lint", so they have the versions that CI has.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, pyi]
      - id: clang-format
        name: clang-format
        entry: clang-format -i
        language: system
        files: \.(cpp|h)$
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^python/
        pass_filenames: false
      - id: layers
        name: import-linter
        entry: lint-imports
        language: system
        files: ^python/
        pass_filenames: false
