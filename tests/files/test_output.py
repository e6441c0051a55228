import signal
import subprocess
import sys

import pytest

WRITER = """
import os, signal, sys
from fairtwin.files import atomic_write
with atomic_write(sys.argv[1]) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGTERM)
    draft.write_text("whole")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without notice.")
def test_termination_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    done = subprocess.run([sys.executable, "-c", WRITER, path])
    assert done.returncode == 128 + signal.SIGTERM
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
