"""The least that any reader must do: parse each model file, and qualify each query once.

`python -m benchmarks.floor PROJECT QUERIES.json`. The queries come rendered, so the floor pays for no Jinja.
"""

import json
import sys
from pathlib import Path

import sqlglot
from lxml import etree
from sqlglot.optimizer.qualify import qualify

if __name__ == "__main__":
    for file in (Path(sys.argv[1]) / "models").iterdir():
        etree.parse(file)
    for sql, dialect in json.loads(Path(sys.argv[2]).read_text()):
        qualify(sqlglot.parse_one(sql, dialect=dialect), dialect=dialect, validate_qualify_columns=False)
