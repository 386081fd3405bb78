"""Holds our events, which are plain dictionaries, to the classes generated from OpenLineage's schemas."""

import json
import re
import types
import typing
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

import attr
import pytest
from jsonschema import FormatChecker
from openlineage.client import event_v2, facet_v2
from openlineage.client.serde import Serde
from packaging.version import Version

from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.names import dataset_key, job_key
from hop_lineage_provider.events.reading import read_job
from hop_lineage_provider.events.writing import export_events, job_event
from tests.support.projects import workspace_of
from tests.support.samples import CITY_BIKES, TABLE_TYPES

FACETS = {
    "schema": facet_v2.schema_dataset.SchemaDatasetFacet,
    "columnLineage": facet_v2.column_lineage_dataset.ColumnLineageDatasetFacet,
    "dataSource": facet_v2.datasource_dataset.DatasourceDatasetFacet,
    "symlinks": facet_v2.symlinks_dataset.SymlinksDatasetFacet,
    "tags": facet_v2.tags_dataset.TagsDatasetFacet,
    "documentation": facet_v2.documentation_job.DocumentationJobFacet,
    "jobType": facet_v2.job_type_job.JobTypeJobFacet,
    "sql": facet_v2.sql_job.SQLJobFacet,
}
FORMATS = FormatChecker(["uri", "uuid", "date-time"])


@pytest.fixture(
    scope="module", params=[(CITY_BIKES, None), (TABLE_TYPES, "library"), (TABLE_TYPES, "reports")], ids=str
)
def exported(request):
    home, group = request.param
    jobs = list(workspace_of(home, group=group).lineage().jobs.values())
    return jobs, json.loads(json.dumps(list(export_events(jobs, "run"))))


def build(kind, value):
    """An instance of the class; an unknown or missing key, or a value of the wrong type, raises."""
    if isinstance(kind, types.UnionType):
        return build(typing.get_args(kind)[0], value)
    if typing.get_origin(kind) is list:
        return [build(typing.get_args(kind)[0], item) for item in value]
    if typing.get_origin(kind) is dict:
        return {key: build(typing.get_args(kind)[1], item) for key, item in value.items()}
    if not attr.has(kind):
        assert type(value) is kind
        return value
    hints = typing.get_type_hints(kind, localns=vars(typing))
    return kind(
        **{key.lstrip("_"): build(hints[key], item) for key, item in value.items() if key != "_schemaURL"}
    )


def schema_of(url):
    """The client of the oldest Airflow knows earlier revisions of the same schemas."""
    return re.sub(r"-\d+/", "/", url) if Version(version("openlineage-python")) < Version("1.56") else url


def test_the_envelope_is_what_the_client_writes(exported):
    for event in exported[1]:
        job, run = event["job"], event["run"]
        built = event_v2.RunEvent(
            eventTime=event["eventTime"],
            producer=event["producer"],
            eventType=event_v2.RunState(event["eventType"]),
            run=event_v2.Run(**run),
            job=event_v2.Job(**job),
            inputs=[event_v2.InputDataset(**dataset) for dataset in event["inputs"]],
            outputs=[event_v2.OutputDataset(**dataset) for dataset in event["outputs"]],
        )
        written = json.loads(Serde.to_json(built))
        assert (written.keys(), written["schemaURL"]) == (event.keys(), event["schemaURL"])
        assert FORMATS.conforms(event["eventTime"], "date-time")
        assert FORMATS.conforms(run["runId"], "uuid")


def test_every_facet_fits_its_schema(exported):
    for event in exported[1]:
        for holder in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
            for key, facet in holder["facets"].items():
                assert all(
                    FORMATS.conforms(facet[name], "uri")
                    for name in ("_producer", "_schemaURL", "uri")
                    if name in facet
                )
                if not key.startswith("hop_"):
                    assert schema_of(build(FACETS[key], facet)._schemaURL) == schema_of(facet["_schemaURL"])


def test_every_column_edge_points_to_a_listed_input_and_field(exported):
    for event in exported[1]:
        fields = {
            (dataset["namespace"], dataset["name"], field["name"])
            for dataset in event["inputs"]
            for field in dataset["facets"].get("schema", {}).get("fields", ())
        }
        [output] = event["outputs"]
        lineage = output["facets"]["columnLineage"]
        assert list(lineage["fields"]) == [field["name"] for field in output["facets"]["schema"]["fields"]]
        sources = [
            *lineage["dataset"],
            *(one for column in lineage["fields"].values() for one in column["inputFields"]),
        ]
        assert {(one["namespace"], one["name"], one["field"]) for one in sources} <= fields


def test_a_field_has_one_type_wherever_it_appears(exported):
    seen = {}
    for event in exported[1]:
        for dataset in (*event["inputs"], *event["outputs"]):
            for field in dataset["facets"].get("schema", {}).get("fields", ()):
                assert (
                    seen.setdefault((dataset["namespace"], dataset["name"], field["name"]), field["type"])
                    == field["type"]
                )


def test_an_event_reads_back_as_its_job(exported):
    for job, event in zip(*exported, strict=True):
        back = read_job(event)
        assert (back.outputs, set(back.column_edges)) == (job.outputs, set(job.column_edges))
        assert [one.key for one in back.inputs] == [one.key for one in job.inputs]
        assert replace(back.identity, export_run_id=None) == job.identity
        assert (back.aliases, back.query, back.warnings) == (job.aliases, job.query, job.warnings)


def test_referenced_columns_travel_in_our_own_facet_only_when_there_are_some():
    plain = Job(job_key("jobs", "bv/rules/totals"))
    naming = replace(plain, referenced_columns=(ColumnRef(dataset_key("DW", "sat_sale"), "note"),))
    events = [job_event(job, datetime.now(UTC), "run") for job in (plain, naming)]
    assert "referencedColumns" not in events[0]["run"]["facets"]["hop_lineage"]
    assert [read_job(event).referenced_columns for event in events] == [(), naming.referenced_columns]
