"""Repositories for tests."""

import subprocess


def git(folder, *arguments):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    subprocess.run(["git", *author, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    for command in (("init",), ("add", "."), ("commit", "-m", "All")):
        git(folder, *command)
