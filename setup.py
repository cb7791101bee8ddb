"""Tells setuptools which folders to install. Everything else is in pyproject.toml.

shaders/ and assets/ lie beside splatview/ in the repository and inside it once installed. pyproject.toml
can express that only with a list of every package, kept by hand.
"""

from setuptools import find_namespace_packages, setup

FOLDERS = {"splatview": "splatview", "splatview.shaders": "shaders", "splatview.assets": "assets"}

packages = list(FOLDERS)
for package, folder in FOLDERS.items():
    packages += [f"{package}.{name}" for name in find_namespace_packages(folder)]
setup(packages=packages, package_dir=FOLDERS)
