name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup component add clippy rustfmt
      - run: .ci/lint

  light:
    needs: lint
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm]
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: tests/run

  # The runner's MinGW compiles the fake drivers.
  light-windows:
    needs: lint
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: |
          python -m pip install "pip>=25.1"
          GPUCOMPAT_BUILD=native python -m pip install --group test .
          python -m pytest -n auto --dist worksteal

  platforms:
    needs: lint
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: cargo test --locked
      - name: Install with the extension and without it, and run both
        run: |
          for build in pure native; do
            GPUCOMPAT_BUILD=$build python -m pip install --force-reinstall .
            python tools/check_install.py $build
          done
      - uses: ./.github/actions/wheel-gate
        with:
          paths: tests/fixtures/binaries/sm_80.cubin
          gpus: A100, RTX 4090

  # All checks, with vendors' tools, real wheels, installs and notebooks. It downloads gigabytes.
  full:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          apt-get update -qq
          apt-get install -y -qq python3-venv python3-dev python-is-python3
          rustup component add clippy rustfmt
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
