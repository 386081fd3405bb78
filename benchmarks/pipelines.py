"""Deriving generated pipelines in a new process, against only parsing their XML and SQL.

Times are CPU seconds, imports included.
"""

import json
import resource
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from benchmarks.measure import Cost, Result, cost_of_python, print_results

SMALL, LARGE = 200, 2_000
#: What differs from a warehouse of queries with joins, in workflows of twenty pipelines.
SHAPES = ("queries", "little SQL", "SELECT * chains", "one workflow")

_COLUMNS = ("id", "customer_id", "product_id", "status", "quantity", "price", "ordered_on", "city", "note")
_CHAIN = 10
_DERIVE = """
import sys
from hop_lineage_provider.api import Settings, Workspace
lineage = Workspace(Settings(home=sys.argv[1])).lineage()
assert len(lineage.jobs) >= int(sys.argv[2]) and not lineage.all_warnings(), lineage.all_warnings()[:3]
"""
_PARSE = """
import pathlib, sys, sqlglot
from lxml import etree
for file in pathlib.Path(sys.argv[1]).rglob("*.h??"):
    for element in etree.parse(file).iter("sql"):
        sqlglot.parse(element.text, dialect="postgres")
"""

_Box = dict[str, Any]


def run() -> Iterator[Result]:
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            small = _cost(_DERIVE, generate(shape, SMALL, Path(folder, "small")), SMALL)
            large = _cost(_DERIVE, home := generate(shape, LARGE, Path(folder, "large")), LARGE)
            floor = _cost(_PARSE, home)
        yield Result(
            f"Deriving {LARGE:,} pipelines ({shape})",
            f"{large.seconds:.1f} s, {large.seconds / floor.seconds:.1f} x parsing's {floor.seconds:.1f} s; "
            f"{large.megabytes:.0f} MB; {large.seconds / small.seconds:.1f} x the time of {SMALL}",
        )


def generate(shape: str, count: int, home: Path) -> Path:
    """Chains of ten pipelines, each of which reads the table that the one before it loads."""
    for folder in ("metadata/rdbms", "pipelines", "workflows"):
        (home / folder).mkdir(parents=True)
    connection = {"pluginId": "POSTGRESQL", "hostname": "db", "databaseName": "dw"}
    (home / "project-config.json").write_text("{}")
    (home / "metadata/rdbms/dw.json").write_text(json.dumps({"rdbms": {"POSTGRESQL": connection}}))
    for number in range(count):
        (home / f"pipelines/load-{number}.hpl").write_text(_pipeline(shape, number))
    size = count if shape == "one workflow" else 2 * _CHAIN
    for first in range(0, count, size):
        (home / f"workflows/run-{first}.hwf").write_text(_workflow(range(first, min(first + size, count))))
    return home


def _cost(program: str, *arguments: object) -> Cost:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = cost_of_python("-c", program, *arguments)
    return cost._replace(seconds=sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def _pipeline(shape: str, number: int) -> str:
    lookup = {
        "schema": "dw",
        "table": f"region_{number % 50}",
        "key": {"name": "city", "field": "city", "condition": "="},
        "value": {"name": "region", "rename": "region", "default": "", "type": "String"},
    }
    amount = {"field_name": "amount", "calc_type": "MULTIPLY", "field_a": "quantity", "field_b": "price"}
    condition = {"negated": "N", "leftvalue": "amount", "function": "IS NOT NULL"}
    kept = [{"name": name, "rename": ""} for name in _COLUMNS[:-1]] + [{"name": "region", "rename": "note"}]
    written = [{"column_name": name, "stream_name": name} for name in _COLUMNS]
    boxes = [
        _reader(shape, number),
        _box("Find the region", "DBLookup", connection="dw", cache="Y", lookup=lookup),
        _box("Work out the amount", "Calculator", calculation=amount | {"value_type": "Number"}),
        _box("Keep the priced", "FilterRows", compare={"condition": condition}),
        _box("Choose the fields", "SelectValues", fields={"field": kept, "select_unspecified": "N"}),
        _box("Write", "TableOutput", connection="dw", schema="dw", table=f"orders_{number}", commit=1000),
    ]
    if shape != "SELECT * chains":
        boxes[-1] |= {"specify_fields": "Y", "fields": {"field": written}}
    elif number % _CHAIN:
        del boxes[1:-1]
    info = {"name": f"load-{number}", "name_sync_with_filename": "Y", "parameters": ""}
    return _xml("pipeline", {"info": info, "order": {"hop": _hops(boxes)}, "transform": boxes})


def _reader(shape: str, number: int) -> _Box:
    table = f"dw.orders_{number - 1}" if number % _CHAIN else f"shop.orders_{number}"
    if shape == "SELECT * chains" and number % _CHAIN:
        sql = f"SELECT * FROM {table}"
    elif shape == "little SQL":
        sql = f"SELECT {', '.join(_COLUMNS)} FROM {table}"
    else:
        sql = f"""
            SELECT o.id, o.customer_id, o.product_id, upper(trim(o.status)) AS status, o.quantity,
                   CASE WHEN o.price > 0 THEN o.price ELSE p.list_price END AS price,
                   CAST(o.ordered_on AS date) AS ordered_on, coalesce(o.city, c.city) AS city, o.note
            FROM {table} o
            JOIN shop.customer_{number % 100} c ON c.id = o.customer_id
            LEFT JOIN shop.product p ON p.id = o.product_id
            WHERE o.status <> 'void' AND o.quantity > {number % 7}"""
    return _box("Read", "TableInput", connection="dw", sql=sql, limit=0, variables_active="N")


def _workflow(numbers: range) -> str:
    clean_up = f"DELETE FROM dw.orders_{numbers[-1]} WHERE status = 'test'"
    actions = [
        {"name": "Start", "type": "SPECIAL"},
        *(
            {"name": f"Load {n}", "type": "PIPELINE", "filename": f"${{PROJECT_HOME}}/pipelines/load-{n}.hpl"}
            for n in numbers
        ),
        {"name": "Clean up", "type": "SQL", "connection": "dw", "sql": clean_up},
    ]
    return _xml("workflow", {"actions": {"action": actions}, "hops": {"hop": _hops(actions)}})


def _box(name: str, kind: str, **options: object) -> _Box:
    """With what Hop saves for every transform."""
    usual = {"description": "", "distribute": "Y", "copies": 1, "partitioning": {"method": "none"}}
    return {"name": name, "type": kind, **usual, **options, "attributes": "", "GUI": {"xloc": 96, "yloc": 64}}


def _hops(boxes: Sequence[_Box]) -> list[_Box]:
    return [{"from": one["name"], "to": other["name"], "enabled": "Y"} for one, other in pairwise(boxes)]


def _xml(tag: str, value: object) -> str:
    if isinstance(value, list):
        return "".join(_xml(tag, one) for one in value)
    inner = "".join(_xml(*item) for item in value.items()) if isinstance(value, dict) else escape(str(value))
    return f"<{tag}>{inner}</{tag}>\n"


if __name__ == "__main__":
    print_results(run())
