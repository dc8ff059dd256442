name: gpucompat lock diff
description: Fails if a change to a lock or requirements file drops a GPU or a driver. It needs no GPU.

inputs:
  paths:
    description: Lock or requirements files, one a line.
    default: uv.lock
  base:
    description: The commit to compare with. By default, the pull request's base.
    default: ${{ github.event.pull_request.base.sha }}
  gpus:
    description: The GPUs that matter, with commas between. By default, all.
    default: ""
  driver:
    description: The oldest driver to support, such as 535.
    default: ""
  source:
    description: A gpucompat wheel. By default this action's own source is built, which needs Rust.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    # Inputs travel in variables, so that no file name is ever read as a command.
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ inputs.source || format('{0}/../../..', github.action_path) }}
        PATHS: ${{ inputs.paths }}
        BASE: ${{ inputs.base }}
        GPUS: ${{ inputs.gpus }}
        DRIVER: ${{ inputs.driver }}
        GPUCOMPAT_BUILD: native
      run: |
        folder=$(mktemp -d)
        "$PYTHON" -m pip install --quiet --target "$folder" "$SOURCE" uv
        PYTHONPATH="$folder" PATH="$folder/bin:$PATH" bash "$GITHUB_ACTION_PATH/compare.sh"
