"""Execution information as Hop writes it, with a secret in every part that must not be read."""

import json
import os
from datetime import UTC, datetime

import sqlalchemy as sa

MARKER = "planted-in-a-record"
START = int(datetime(2025, 3, 1, 2, tzinfo=UTC).timestamp() * 1000)
DAY = 86_400_000


def _execution(key, kind, name, start, parent=None, file=None):
    own = {"id": key, "parentId": parent, "executionType": kind, "name": name, "filename": file}
    return own | {"executionStartDate": start, "executorXml": MARKER, "metadataJson": MARKER}


def record(key, file, start, ms, *, parent=None, failed=False, running=False, steps=None, actions=None):
    """`steps` has each transform's Read, Written, Input and Output; `actions` has names by id."""
    kind, name = "Workflow" if file.endswith(".hwf") else "Pipeline", file.rpartition("/")[2][:-4]
    metrics = [
        {
            "componentName": step,
            "metrics": dict(zip(("Read", "Written", "Input", "Output"), counts, strict=True)),
        }
        for step, counts in (steps or {}).items()
    ]
    state = {"updateTime": start + ms, "executionEndDate": None if running else start + ms, "failed": failed}
    return {
        "execution": _execution(key, kind, name, start, parent, file),
        "executionState": state | {"metrics": metrics, "loggingText": MARKER, "details": {"row": MARKER}},
        "childExecutions": {
            own: _execution(own, "Action", action, start, key) for own, action in (actions or {}).items()
        },
        "childExecutionData": {"sample": {"rowsBinaryGzipBase64Encoded": MARKER}},
    }


def write_files(folder, records):
    folder.mkdir(parents=True, exist_ok=True)
    for one in records:
        file = folder / f"{one['execution']['id']}.json"
        file.write_text(json.dumps(one))
        os.utime(file, (one["executionState"]["updateTime"] / 1000,) * 2)


def write_folders(folder, records):
    for one in records:
        for execution in (one["execution"], *one["childExecutions"].values()):
            (folder / execution["id"]).mkdir(parents=True)
            (folder / execution["id"] / "execution.json").write_text(json.dumps(execution))
        (folder / one["execution"]["id"] / "state.json").write_text(json.dumps(one["executionState"]))


def write_table(url, records):
    columns = ("id", sa.String(100)), ("execution_start_date", sa.DateTime), ("json", sa.Text)
    table = sa.Table("hop_executions", sa.MetaData(), *(sa.Column(*column) for column in columns))
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        table.create(connection)
        for one in records:
            start = datetime.fromtimestamp(one["execution"]["executionStartDate"] / 1000, UTC)
            row = {"id": one["execution"]["id"], "json": json.dumps(one)}
            connection.execute(table.insert(), row | {"execution_start_date": start.replace(tzinfo=None)})
