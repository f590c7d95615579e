"""The `dnnuo` command.

It stands beside `dnnuo_tf`, not inside it: importing that package loads Keras, to
register the layers, and `--help` must answer at once.
"""

from dnnuo_cli.commands import main

__all__ = ["main"]
