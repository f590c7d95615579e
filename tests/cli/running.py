"""The installed command, run as a real process."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("dnnuo")


def start(*arguments, environment=None, limit=None):
    """Starts the command; `limit` is an option of the shell's `ulimit`."""
    prefix = ["bash", "-c", f'ulimit {limit}; exec "$@"', "-"] if limit else []
    return subprocess.Popen(
        [*prefix, COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env={**os.environ, **(environment or {})},
        # A suite that was started in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process, status=0):
    """Returns a process's standard output and error, once it exits with `status`."""
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def dnnuo(*arguments, **options):
    return finish(start(*arguments, **options))[0]


def failure(*arguments, **options):
    """Returns the one line with which the command fails."""
    out, err = finish(start(*arguments, **options), status=1)
    after_summary = err.rpartition("through tensorflow\n")[2]
    lines = [line for line in after_summary.splitlines() if "%" not in line]
    assert not out
    assert len(lines) == 1, err
    return lines[0]


def wait_for(folder, pattern, process, since=0):
    """Returns once the running process has written a matching file."""
    while process.poll() is None:
        try:
            if any(path.stat().st_mtime_ns > since for path in folder.glob(pattern)):
                return
        except FileNotFoundError:
            pass
        time.sleep(0.002)
    raise AssertionError(process.communicate())
