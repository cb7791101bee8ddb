"""Tells setuptools which folders to install. Everything else is in pyproject.toml.

shaders/ and assets/ lie beside splatview/ in the repository and inside it once installed. pyproject.toml
can express that only with a list of every package, kept by hand.
"""

from setuptools import find_namespace_packages, setup

FOLDERS = {"splatview": "splatview", "splatview.shaders": "shaders", "splatview.assets": "assets"}

subpackages = [f"splatview.{name}" for name in find_namespace_packages("splatview")]
setup(packages=[*FOLDERS, *subpackages], package_dir=FOLDERS)
