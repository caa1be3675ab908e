"""The tests run on the default device, which CLUDA_DEVICE chooses."""

import os
import subprocess
import sys
import textwrap

import pytest

# SciPy reads this when it is imported, and scikit-learn insists on it.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture
def run_script(tmp_path):
    """Runs some code in a new process, which must succeed and say nothing on standard error."""

    def run(code, *launcher, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(code))
        command = [*launcher, sys.executable, script]
        done = subprocess.run(
            command,
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert launcher or not done.stderr
        return done.stdout

    return run
