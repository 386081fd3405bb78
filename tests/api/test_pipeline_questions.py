"""Questions about the sample without models, from its files and from an export."""

import json
import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from hop_lineage_provider.api import Layer, Question, Settings, TableSeed, Workspace, evaluate_view
from hop_lineage_provider.api.columns import find_impact, trace_column
from hop_lineage_provider.api.views import change_when_saved
from hop_lineage_provider.cli.main import cli
from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.errors import SeedNotFoundError
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job, JobKind, JobOrigin
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import dataset_key, job_key
from hop_lineage_provider.graph.impact import column_impact, table_impact
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.publishing.definitions import ProjectDefinitions
from hop_lineage_provider.workspace.cache import WorkspaceCache
from tests.support.samples import ROOT, writable_copy

SAMPLE = ROOT / "fixtures" / "coffee-roaster"
MEASURED = tomllib.loads((SAMPLE / "expected.toml").read_text())


def run(*arguments, status=0, project=SAMPLE):
    result = CliRunner().invoke(cli, [*map(str, arguments), "--project", str(project)])
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def data(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", **options))


@pytest.fixture(scope="module", params=["models", "export"])
def workspace(request, tmp_path_factory):
    source = "models"
    if request.param == "export":
        source = str(tmp_path_factory.mktemp("export"))
        run("export", "--to", source)
    return Workspace(Settings(home=str(SAMPLE), source=source))


def test_impact_has_every_effect_that_hop_showed_and_only_real_edges_are_direct(workspace):
    faults = []
    for table, columns in MEASURED["effects"].items():
        for column, effects in columns.items():
            found = ()
            # A column that no pipeline reads is not known, and must have had no effect.
            with suppress(SeedNotFoundError):
                found = find_impact(workspace, f"{table}.{column}").affected
            listed = {f"{one.dataset.name}.{one.column}": one.direct for one in found if one.column}
            direct = {name for name, is_direct in listed.items() if is_direct}
            real = {name for names in effects.values() for name in names}
            for fault, names in (
                ("missed", real - listed.keys()),
                ("not direct", set(effects.get("carried", ())) - direct),
                ("invented", direct - real),
            ):
                faults += [(table, column, fault, sorted(names))] if names else []
    # Each edge of these paths is real, but the cafes' rows of dw.fact_sales have no customer, and so drop
    # out of a later join. Lineage is between columns, and does not know which rows a writer gave.
    assert faults == [
        (f"landing/till-{cafe}.csv", column, "invented", [f"mart.customer_value.{target}"])
        for cafe in ("harbour", "market")
        for column, target in (("day", "last_order_on"), ("total", "revenue_eur"))
    ]


def test_a_constant_is_traced_to_what_decides_its_rows(workspace):
    path, _ = trace_column(workspace, "dw.fact_sales.channel")
    reached = {f"{ref.dataset.name}.{ref.column}": one.direct for ref, one in path.columns.items()}
    assert reached["shop.orders.status"] is False


def test_a_workflow_seeds_a_view_and_a_table_says_what_runs_its_load(workspace):
    source = ("--from", workspace.settings.source)
    view = data("view", "--workflow", "workflows/load-staging.hwf", *source)
    written = {node["name"]: node["loadedBy"] for node in view["nodes"] if node["kind"] == "dataset"}
    assert "dw.fact_sales" not in written
    [load] = written["stage.order_lines"]
    assert load["file"] == "pipelines/staging/stage-orders.hpl"
    assert [one["file"] for one in load["runBy"]] == ["workflows/load-staging.hwf", "workflows/nightly.hwf"]
    assert "run by workflows/load-staging.hwf" in run("view", "--table", "stage.order_lines", *source)


def test_a_trace_of_a_files_column_names_pipelines_and_transforms(workspace):
    trace = data("trace", "output/demand.csv.kilos_sold", "--from", workspace.settings.source)
    first = next(edge for edge in trace["edges"] if edge["type"] == "DIRECT")
    assert first["pipeline"] == "pipelines/reports/export-demand.hpl"
    assert " > ".join(first["transforms"]) in run("trace", "output/demand.csv.kilos_sold")


@pytest.mark.parametrize("output_format", ["svg", "html", "markdown", "mermaid"])
def test_every_format_has_the_layer(output_format):
    assert "Pipelines" in run("view", "roast_plan-upstream", "--format", output_format)


def test_search_finds_files_and_says_which_were_left_out():
    assert [hit["kind"] for hit in data("search", "nightly")["results"]] == ["workflow"]
    assert "workflows/nightly.hwf" in run("search", "nightly", "--pipelines", "pipelines/staging")


def test_pipelines_describes_every_file_and_any_that_is_named(tmp_path):
    described = {one["file"]: one for one in data("pipelines")["pipelines"]}
    assert len(described) == 12
    till = described["pipelines/staging/stage-till.hpl"]
    assert {one["dataset"] for one in till["reads"]} >= {
        "landing/till-harbour.csv",
        "landing/till-market.csv",
    }
    assert till["runBy"][-1]["file"] == "workflows/nightly.hwf"
    outside = tmp_path / "copy.hpl"
    outside.write_bytes((SAMPLE / "pipelines/staging/stage-countries.hpl").read_bytes())
    [copy] = data("pipelines", outside, "--pipelines", "none")["pipelines"]
    assert copy["transforms"] == described["pipelines/staging/stage-countries.hpl"]["transforms"]
    assert "FILE_NOT_FOUND" in run("pipelines", "absent.hpl", status=2)


def test_a_saved_view_never_names_the_layer_or_changes_in_silence(tmp_path):
    file = tmp_path / "saved.hlv"
    view = ("view", "--table", "dw.fact_sales", "--save", file)
    assert "no layer PIPELINE" in run(*view, "--layer", "PIPELINE", status=2)
    assert "cannot be saved" in run("view", "--workflow", "nightly", "--save", file, status=2)
    shown = data(*view, "--layer", "PIPELINE", "--layer", "SOURCE")
    assert "PIPELINE" not in file.read_text()
    assert data("view", file)["nodes"] == shown["nodes"]
    sources = Question(TableSeed("dw.fact_sales"), layers=frozenset({Layer.SOURCE}))
    assert change_when_saved(evaluate_view(Workspace(Settings(home=str(SAMPLE))), sources))


def test_a_definition_holds_only_names_types_and_hops():
    outline = ProjectDefinitions(Workspace(Settings(home=str(SAMPLE))).project)
    lines = outline.model("pipelines/staging/stage-orders.hpl").lines
    assert "  type: TableInput" in lines
    assert {line.split(":")[0].strip() for line in lines if line.startswith(" ")} == {"type", "to"}


def test_a_server_notices_an_edited_pipeline(tmp_path):
    home = writable_copy(SAMPLE, tmp_path)
    cache, settings = WorkspaceCache(), Settings(home=str(home))
    assert "stage.nations" not in {key.name for key in cache.get(settings).lineage().datasets}
    file = Path(home, "pipelines/staging/stage-countries.hpl")
    file.write_text(file.read_text().replace("<table>countries<", "<table>nations<"))
    assert "stage.nations" in {key.name for key in cache.get(settings).lineage().datasets}


def table(name):
    return Dataset(dataset_key("db", name), (Column("x"),))


def test_only_outputs_that_depend_on_an_input_follow_it_and_a_mere_reader_is_listed():
    a, b, from_a, from_b = map(table, ("a", "b", "from_a", "from_b"))
    edges = tuple(
        ColumnEdge(ColumnRef(one.key, "x"), other.key, "x", Flow.IDENTITY)
        for one, other in ((a, from_a), (b, from_b))
    )
    both = Job(job_key("n", "both"), (a, b), (from_a, from_b), edges, origin=JobOrigin(JobKind.PIPELINE))
    mail = replace(both, key=job_key("n", "mail"), inputs=(from_a,), outputs=(), column_edges=())
    lineage = Lineage([both, mail])
    for impact in (table_impact(lineage, a.key), column_impact(lineage, ColumnRef(a.key, "x"))):
        assert [one.dataset for one in impact.affected] == [from_a.key]
        assert [one.job for one in impact.pipelines] == [both, mail]
    view = view_of(lineage, Question(TableSeed("a"), "DOWNSTREAM", include_jobs=False), SeedSearch("here"))
    assert {node.key.name for node in view.nodes} == {"a", "from_a", "mail"}
    assert view.warnings == ()
