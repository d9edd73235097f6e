"""Builds the web pages along with the package. The metadata is in pyproject.toml."""

import runpy

from setuptools import setup
from setuptools.command.build import build
from setuptools.command.editable_wheel import editable_wheel
from setuptools.command.sdist import sdist


def with_pages(command: type) -> type:
    def run(self: object) -> None:
        runpy.run_path("axis_jax/web/build_pages.py")["build"]()
        command.run(self)

    return type(command.__name__, (command,), {"run": run})


setup(cmdclass={command.__name__: with_pages(command) for command in (build, editable_wheel, sdist)})
