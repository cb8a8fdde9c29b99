"""Other people's Python libraries, for the tests that check our results against them."""

import fcntl
import os
import re
import subprocess
import sys
from pathlib import Path

VENV = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bsp-run-tests/venv"


def python_blocks(page):
    """The examples on a page of docs/."""
    text = (Path(__file__).parents[3] / "docs" / page).read_text()
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def python_with(*requirements):
    """An interpreter that has them. They come from PyPI, and are kept for the next run."""
    VENV.mkdir(parents=True, exist_ok=True)
    python = VENV / "bin/python"
    with open(VENV / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (VENV / "bin/pip").exists():
            subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-compile"]
        subprocess.run([python, "-m", "pip", *install, *requirements], check=True)
    return python
