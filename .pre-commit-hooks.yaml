- id: gpucompat-diff
  name: gpucompat diff
  description: Stops a commit whose lock or requirements file drops a GPU or a driver.
  entry: gpucompat diff --allow-unknown --against HEAD
  language: python
  additional_dependencies: [uv]
  files: (^|/)(uv\.lock|poetry\.lock|pixi\.lock|pylock(\.[^/]+)?\.toml|requirements[^/]*\.txt)$
  require_serial: true
