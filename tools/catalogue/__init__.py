"""Makes `catalogue/wheels.zip` from PyPI's wheels. Run it as `python -m tools.catalogue`."""
