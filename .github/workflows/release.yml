name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  native:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      matrix:
        include:
          # zig links against an old glibc, with no container.
          - { os: ubuntu-latest, options: --zig --compatibility manylinux2014 }
          - { os: ubuntu-24.04-arm, options: --zig --compatibility manylinux2014 }
          - { os: windows-latest, options: "" }
          - { os: macos-latest, options: --target universal2-apple-darwin }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - if: runner.os == 'macOS'
        run: rustup target add x86_64-apple-darwin aarch64-apple-darwin
      - run: |
          python -m pip install "maturin>=1.16,<2" ziglang
          maturin build --release --locked --out dist ${{ matrix.options }}
          python -m pip install dist/*.whl
          python tools/check_install.py native
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.os }}
          path: dist

  portable:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build the sdist, the pure wheel from it, and the single file
        env:
          GPUCOMPAT_BUILD: pure
        run: |
          python -m pip install build
          python -m build
          python tools/single_file.py
          python -m pip install dist/*.whl
          python tools/check_install.py pure
      - uses: actions/upload-artifact@v4
        with:
          name: portable
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: [native, portable]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          test -f "dist/gpucompat-${GITHUB_REF_NAME#v}.tar.gz"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*

  # Off until the repository's variable PUBLISH_TO_PYPI is "true": see docs/contributing/releasing.md.
  pypi:
    if: github.ref_type == 'tag' && vars.PUBLISH_TO_PYPI == 'true'
    needs: draft
    runs-on: ubuntu-latest
    timeout-minutes: 15
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      # PyPI takes only wheels and the sdist.
      - run: rm dist/*.pyz
      - uses: pypa/gh-action-pypi-publish@release/v1
