"""Copies of the sample with what the page's tests need: git history, rows to preview, and troubles."""

import json
import sqlite3
from contextlib import closing

from tests.support.git import commit, git
from tests.support.samples import CITY_BIKES, writable_copy

MARKUP = '<img src=x onerror="alert(1)"> & </script>'
GIT_URL = "https://git.example.com/bikes/warehouse"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def bikes(folder):
    """In a git repository, with a SQLite file for the workshop's database."""
    home = writable_copy(CITY_BIKES, folder)
    (home / "metadata/lineage-backend/Marquez.json").unlink()
    workshop = {"name": "Workshop", "rdbms": {"SQLITE": {"databaseName": "${PROJECT_HOME}/workshop.sqlite"}}}
    (home / "metadata/rdbms/Workshop.json").write_text(json.dumps(workshop))
    with closing(sqlite3.connect(home / "workshop.sqlite")) as database, database:
        database.execute("CREATE TABLE bike (frame_no, note)")
        rows = [("F-0", MARKUP), *((f"F-{number}", None) for number in range(1, 9))]
        database.executemany("INSERT INTO bike VALUES (?, ?)", rows)
    commit(folder, home.name)
    return home


def commit_of(home):
    return git(home, "rev-parse", "HEAD").strip()


def troubled(folder, **ports_by_backend):
    """No OPS database, SQL that does not parse, markup in names, and views that cannot be answered."""
    home = writable_copy(CITY_BIKES, folder)
    (home / "ops/ops.sqlite").unlink()
    (home / "metadata/lineage-backend/Marquez.json").unlink()
    edit(home / "models/bike-rules.hbv", "GROUP BY l.bike_hk", "GROUP BY ((")
    edit(home / "models/trips.hdm", "Small facts about a trip", f"<![CDATA[{MARKUP}]]>")
    edit(
        home / "models/trips.hdm",
        "<tableName>d_trip_flags</tableName>",
        f"<tableName><![CDATA[{MARKUP}]]></tableName>",
    )
    view = (home / "views/f_trips-upstream.hlv").read_text()
    (home / "views/misspelt.hlv").write_text(view.replace("f_trips", "f_tripz"))
    (home / "views/torn.hlv").write_text(view[:100])
    for name, port in ports_by_backend.items():
        settings = {"MARQUEZ": {"baseUrl": f"http://127.0.0.1:{port}", "timeoutMs": "60000"}}
        (home / f"metadata/lineage-backend/{name}.json").write_text(
            json.dumps({"name": name, "settings": settings})
        )
        (home / f"views/on-{name}.hlv").write_text(view.replace(">Models<", f">{name}<"))
    return home
