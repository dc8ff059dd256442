"""Judging software that is not installed: files of requirements, `--install` and `solve`.

This is the only package of gpucompat that uses the network. `uv` runs uv, and `remote` reads a
wheel by HTTP ranges. Both are imported only when a command needs them.
"""
