"""Repositories for tests."""

import subprocess


def git(folder, *arguments):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    command = ["git", *author, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder, only="."):
    for command in (("init",), ("add", only), ("commit", "-m", "All")):
        git(folder, *command)
