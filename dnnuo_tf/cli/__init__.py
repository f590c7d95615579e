"""The `dnnuo` command."""

from dnnuo_tf.cli.commands import main

__all__ = ["main"]
