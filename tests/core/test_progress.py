import os
import pty
import subprocess
import sys

from hop_lineage_provider.core.progress import listening, tracked


def test_a_listener_hears_how_far_the_work_is_and_that_it_ended():
    heard = []
    with listening(lambda *report: heard.append(report), every_seconds=0):
        assert list(tracked("ab", "Reading")) == ["a", "b"]
    assert heard == [("Reading", 0, 2), ("Reading", 1, 2), ("Reading", 2, 2)]


def test_quick_work_is_never_heard_of():
    heard = []
    with listening(lambda *report: heard.append(report), every_seconds=3600):
        assert list(tracked("ab", "Reading")) == ["a", "b"]
    assert heard == []


def test_the_bar_shows_in_a_terminal_and_nowhere_else():
    script = (
        "import time; from hop_lineage_provider.cli.output import progress_bar\n"
        "from hop_lineage_provider.core.progress import tracked\n"
        "with progress_bar(): [time.sleep(0.3) for _ in tracked(range(4), 'Reading models')]"
    )
    screen, terminal = pty.openpty()
    try:
        subprocess.run(
            [sys.executable, "-c", script], stderr=terminal, env={**os.environ, "TERM": "xterm"}, check=True
        )
        assert b"Reading models" in os.read(screen, 65536)
    finally:
        os.close(screen)
        os.close(terminal)
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""
