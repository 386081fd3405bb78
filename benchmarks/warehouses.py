"""Grows the city-bikes sample into a large project. `python -m benchmarks.warehouses SHAPE TABLES FOLDER`."""

import json
import re
import shutil
import sys
from pathlib import Path

from lxml import etree

SAMPLE = Path(__file__).resolve().parents[1] / "fixtures" / "city-bikes"
SHAPES = ("copies", "deep", "wide")

_GROUP = "metadata/resource-definition-group/bikes.json"
_LISTS = {".hdv": "data_vault_model", ".hbv": "business_vault_model", ".hdm": "dimensional_model"}
_SAMPLE_TABLES = 30
_TABLES_IN_A_MODEL = 10


def grow(shape: str, tables: int, folder: Path) -> Path:
    """The sample and about that many tables more. Its own tables and views stay as they are.

    `copies` are disjoint copies of it. `deep` is one chain of business tables, each reading the one before.
    `wide` are facts that all read one business table and one dimension.
    """
    home = Path(shutil.copytree(SAMPLE, folder / SAMPLE.name))
    group = json.loads((home / _GROUP).read_text())
    for file in {"copies": _copies, "deep": _chain, "wide": _facts}[shape](home, tables - _SAMPLE_TABLES):
        if file.suffix in _LISTS:
            group[_LISTS[file.suffix]].append(f"${{PROJECT_HOME}}/models/{file.name}")
    (home / _GROUP).write_text(json.dumps(group, indent=2))
    return home


def _copies(home: Path, tables: int) -> list[Path]:
    models, feeds = (
        sorted((home / "models").iterdir()),
        sorted(home.glob("catalog-data/hop/*/sources/*.json")),
    )
    names = {file.stem for file in (*models, *feeds)}
    for file in (file for file in models if file.suffix != ".hsm"):
        tables_in_it = etree.parse(file).iterfind("tables/table")
        names |= {table.findtext(tag) for table in tables_in_it for tag in ("name", "tableName")}
    # Source tables have everyday names, which are also words in the warehouse's own files.
    stored = {(json.loads(file.read_text()).get("physicalTable") or {}).get("tableName") for file in feeds}
    as_fields = rf"(?:(?<=FieldName>)|(?<=SourceField>)){_any_of(stored)}"
    patterns = {False: re.compile(f"{_any_of(names)}|{as_fields}"), True: re.compile(_any_of(names | stored))}
    written = []
    for file in (*models, *feeds):
        text, pattern = file.read_text(), patterns[file.suffix in (".hsm", ".json")]
        for number in range(1, tables // _SAMPLE_TABLES + 1):
            written.append(file.with_stem(f"{file.stem}_{number}"))
            written[-1].write_text(pattern.sub(rf"\g<0>_{number}", text))
    return written


def _any_of(names: set) -> str:
    """Whole words, or a satellite's name in a PIT's pointer column."""
    words = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    return rf"(?<![\w<-])(?<!</)(?:{words})(?=_ldts|[^\w-])"


def _chain(home: Path, tables: int) -> list[Path]:
    def step(number: int) -> str:
        before = f"step_{number - 1}" if number else "trip_charges"
        sql = (
            f"SELECT lnk_trip_hk, started_at, s.overtime_charge + {number} AS overtime_charge "
            f"FROM {before} s WHERE s.overtime_charge &gt; 0"
        )
        return f"<name>step_{number}</name><tableType>BUSINESS_TABLE</tableType><sqlQuery>{sql}</sqlQuery>"

    return _models(home, "business-vault-model", "bike-rules.hbv", [step(number) for number in range(tables)])


def _facts(home: Path, tables: int) -> list[Path]:
    def fact(number: int) -> str:
        sql = (
            "SELECT started_at, sum(overtime_charge) AS charge FROM trip_charges "
            f"WHERE duration_minutes = {number} GROUP BY 1"
        )
        role = (
            "<dimensionTableName>day</dimensionTableName><sourceFieldName>started_at</sourceFieldName>"
            "<truncateToDateKey>Y</truncateToDateKey>"
        )
        return (
            f"<name>f_{number}</name><tableType>FACT</tableType><sourceSql>{sql}</sourceSql>"
            f"<dimension_roles><dimension_role>{role}</dimension_role></dimension_roles>"
            "<measures><measure><fieldName>charge</fieldName></measure></measures>"
        )

    alias = (
        "<name>day</name><tableType>DIMENSION_ALIAS</tableType><referencedDimensionName>d_date</referencedDimensionName>"
        "<referencedModelFilename>shared-dimensions.hdm</referencedModelFilename>"
    )
    return _models(home, "dimensional-model", "trips.hdm", [fact(number) for number in range(tables)], alias)


def _models(home: Path, root: str, like: str, tables: list[str], *in_each: str) -> list[Path]:
    example = home / "models" / like
    configuration = etree.parse(example).findtext("configurationName")
    written = []
    for start in range(0, len(tables), _TABLES_IN_A_MODEL):
        listed = "\n".join(
            f"<table>{table}</table>" for table in (*in_each, *tables[start : start + _TABLES_IN_A_MODEL])
        )
        written.append(example.with_stem(f"grown_{len(written)}"))
        written[-1].write_text(
            f"<{root}><configurationName>{configuration}</configurationName><tables>\n{listed}\n</tables></{root}>\n"
        )
    return written


if __name__ == "__main__":
    print(grow(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
