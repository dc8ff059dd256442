name: Catalogue

on:
  schedule:
    - cron: "41 2 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency:
  group: catalogue

defaults:
  run:
    shell: bash

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Status 1 means that some wheels are left for the next run, and the rest are saved.
      - name: Read the new wheels
        run: |
          . tools/activate.sh
          pip install --quiet --group test
          maturin develop --release --quiet
          python -m tools.catalogue --minutes 240 || [ $? = 1 ]
      # A new release can change the version that a fix names.
      - name: Record the reports
        run: tests/run -q --update-golden
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch="catalogue-$(date +%F)"
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git switch --create "$branch"
          git commit --message "Refresh the catalogue" catalogue tests/golden/expected
          git push origin "$branch"
          gh pr create --fill
