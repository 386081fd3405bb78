"""Every kind of event that we write, against OpenLineage's own JSON schemas."""

import json
from functools import cache

import pytest
from jsonschema import Draft202012Validator, FormatChecker
from referencing import Registry, Resource

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.api.load_runs import export_load_runs
from hop_lineage_provider.events import facets
from tests.support.hand_written import COFFEE_ROASTER
from tests.support.http_server import serving
from tests.support.load_history import add_night, bikes_with
from tests.support.marquez import StandInMarquez
from tests.support.ops_rows import Failed, sqlite_ops
from tests.support.projects import workspace_of
from tests.support.samples import REFERENCE, TABLE_TYPES, needs_retail

pytestmark = needs_retail


@cache
def validator(url):
    """The registry has no way to retrieve a schema, so an address that is not among the files fails."""
    return Draft202012Validator({"$ref": url}, registry=registry(), format_checker=FormatChecker())


@cache
def schemas():
    return [json.loads(file.read_text()) for file in (REFERENCE / "openlineage" / "spec").rglob("*.json")]


@cache
def registry():
    return Registry().with_resources((one["$id"], Resource.from_contents(one)) for one in schemas()).crawl()


def facets_of(event):
    for holder in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
        for group in ("facets", "inputFacets", "outputFacets"):
            yield from holder.get(group, {}).items()


def validated(events):
    """The keys of the facets that were met."""
    met = {}
    for event in events:
        validator(event["schemaURL"]).validate(event)
        met |= {json.dumps(pair): pair for pair in facets_of(event)}
    for key, facet in met.values():
        if not key.startswith("hop_"):
            # The whole file says under which key its facet goes.
            validator(facet["_schemaURL"].partition("#")[0]).validate({key: facet})
            validator(facet["_schemaURL"]).validate(facet)
            assert key in registry().contents(facet["_schemaURL"].partition("#")[0])["properties"]
    return {key for key, _ in met.values()}


@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_exports_and_real_runs_fit_the_schemas_at_every_target(tmp_path, naming):
    ops = sqlite_ops(tmp_path)
    add_night(ops, hub_trip=1500, sat_member=Failed(2000))
    bikes, out = bikes_with(ops, naming=naming, job_namespace="Bike Jobs"), tmp_path / "out"
    received, marquez = [], StandInMarquez()

    def receive(request):
        if request.method != "POST":
            return 404, ""
        received.append(request.json)
        return 200, {}

    with serving(receive) as receiver, serving(marquez) as server:
        for send in (export_lineage, export_load_runs):
            send(bikes, [str(out), f"{receiver.url}/events", server.url])
    for group in ("library", "reports"):
        export_lineage(workspace_of(TABLE_TYPES, group=group, naming=naming), [str(out)], load_times=False)
    export_lineage(workspace_of(COFFEE_ROASTER, naming=naming), [str(out)], load_times=False)
    files = [json.loads(file.read_text()) for file in out.rglob("*.json") if file.stem != "export-summary"]

    assert {event["eventType"] for event in files} == {"START", "COMPLETE", "FAIL"}
    assert len(received) == len(marquez.events) > 30
    met = validated([*files, *received, *(event for _, event in marquez.events)])
    assert met >= {*facets._STANDARD, "hop_export", "hop_lineage", "hop_location", "hop_ops", "hop_load"}


def test_the_schemas_refuse_a_wrong_facet():
    wrong = facets.facet("schema", {"fields": [{"type": "String"}]})["schema"]
    assert not validator(wrong["_schemaURL"]).is_valid(wrong)
