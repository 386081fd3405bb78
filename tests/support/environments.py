"""New virtual environments, in which nothing of this checkout or of the test tools can be imported."""

import json
import os
import subprocess
import sys
from pathlib import Path

UV = Path(sys.executable).with_name("uv")
_NOT_INHERITED = ("AIRFLOW", "HOP_", "PYTHON", "VIRTUAL_ENV")


def output_of(*command, status=0, **options):
    """Standard output if it is to succeed, and standard error if it is to fail."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False, **options)
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stderr if status else done.stdout


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "venv" / "bin"
        self.python = self.bin / "python"
        self.variables = {
            name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)
        } | {"AIRFLOW_HOME": str(folder / "airflow")}
        output_of(UV, "venv", "--python", sys.executable, folder / "venv", cwd=folder)

    def uv_pip(self, command, *arguments):
        return output_of(UV, "pip", command, "--python", self.python, *arguments, cwd=self.folder)

    def pip(self, *arguments):
        return output_of(sys.executable, "-m", "pip", "--python", self.python, *arguments, cwd=self.folder)

    def versions(self):
        return {each["name"]: each["version"] for each in json.loads(self.uv_pip("list", "--format", "json"))}

    def run(self, program, *arguments, cwd=None, status=0, **variables):
        env = self.variables | {name: str(value) for name, value in variables.items()}
        return output_of(self.bin / program, *arguments, cwd=cwd or self.folder, env=env, status=status)
