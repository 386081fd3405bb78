"""Writes out the city-bikes sample."""

import shutil
import tempfile
from pathlib import Path

from hop_lineage_provider.core.errors import InputError

EXAMPLE_DAG = "city_bikes_nightly.py"

_PACKAGE = Path(__file__).resolve().parents[1]


def write_sample(folder: Path) -> None:
    """The project, with its example Dag in `dags/`. Nothing is overwritten, and nothing half written."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("FOLDER_NOT_EMPTY", f"{folder} is already there. Name a new or empty folder.")
    # A wheel has the two folders inside the package; a checkout has them beside it.
    root = _PACKAGE / "sample" if (_PACKAGE / "sample").is_dir() else _PACKAGE.parent
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        files = {Path("dags", EXAMPLE_DAG): root / "dags" / EXAMPLE_DAG}
        project = root / "fixtures" / "city-bikes"
        files |= {file.relative_to(project): file for file in project.rglob("*") if file.is_file()}
        for relative, file in files.items():
            (draft / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / relative)
        for entry in list(Path(draft).iterdir()):
            entry.rename(folder / entry.name)
