"""Writes out a sample project."""

import shutil
import tempfile
from pathlib import Path

from hop_lineage_provider.core.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]


def write_sample(folder: Path, name: str = "city-bikes") -> Path:
    """Writes the project and its example Dag, whose path in it is returned. Nothing is overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("FOLDER_NOT_EMPTY", f"{folder} is already there. Name a new or empty folder.")
    # A wheel has the two folders inside the package; a checkout has them beside it.
    root = _PACKAGE / "sample" if (_PACKAGE / "sample").is_dir() else _PACKAGE.parent
    dag = Path("dags", f"{name.replace('-', '_')}_nightly.py")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        files = {dag: root / dag}
        project = root / "fixtures" / name
        files |= {file.relative_to(project): file for file in project.rglob("*") if file.is_file()}
        for relative, file in files.items():
            (draft / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / relative)
        for entry in list(Path(draft).iterdir()):
            entry.rename(folder / entry.name)
    return dag
