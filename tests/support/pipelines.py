"""Writes a pipeline from a few lines, walks it, and gives what each field comes from.

    walked = walk(
        tmp_path,
        source("people", "id name"),
        transform("sort", "SortRows", "<fields><field><name>id</name></field></fields>"),
    )
    assert walked.fields("sort") == {"id": "people.id", "name": "people.name"}
    assert walked.deciding("sort") == "people.id:SORT"

A source is `dataset.column`, then `:FLOW` unless it is IDENTITY, then `:masked` if it is.
"""

from itertools import pairwise
from unittest.mock import patch
from xml.sax.saxutils import escape

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.names import Namespaces, dataset_key
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.fragments import Subject
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.models.resolver import Reader
from hop_lineage_provider.lineage.models.units import Scheduler
from hop_lineage_provider.lineage.pipelines.call import Call
from hop_lineage_provider.lineage.pipelines.call_tree import CallTree, Outcome
from hop_lineage_provider.lineage.pipelines.context import Rule
from hop_lineage_provider.lineage.pipelines.resolver import CallResolver
from hop_lineage_provider.lineage.pipelines.rules import RULES
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, rows_of
from hop_lineage_provider.lineage.workflows.flow import walk_workflow


def tags(**values):
    """XML from keywords: a dict nests, a list repeats its tag, a bool is Y or N. `from_` is `from`."""

    def one(tag, value):
        if isinstance(value, list):
            return "".join(one(tag, entry) for entry in value)
        if isinstance(value, bool):
            value = "NY"[value]
        return f"<{tag}>{tags(**value) if isinstance(value, dict) else escape(str(value))}</{tag}>"

    return "".join(one(tag.removesuffix("_"), value) for tag, value in values.items())


def transform(name, type, xml="", /, **options):
    return name, f"<transform>{tags(name=name, type=type)}{xml}{tags(**options)}</transform>"


def source(name, columns):
    """Stands in for a reader of the dataset `name`. A `*` among the columns means that there may be more."""
    return transform(name, "TestSource", column=columns.split())


def pipeline_xml(*transforms, hops=None, parameters=None, xml=""):
    """`hops` is like `"a > b > c, d > b, e -/> b"`, where the last is disabled. The default is one chain."""
    ends = [(*pair, True) for pair in pairwise(name for name, _ in transforms)] if hops is None else []
    for chain in (hops or "").split(","):
        for start, end in pairwise(chain.split(">")):
            ends.append(
                (start.removesuffix("-/").strip(), end.removesuffix("-/").strip(), start[-2:] != "-/")
            )
    listed = [{"name": name, "default_value": value} for name, value in (parameters or {}).items()]
    heading = tags(
        info={"parameters": {"parameter": listed}},
        order={"hop": [{"from": start, "to": end, "enabled": on} for start, end, on in ends]},
    )
    return f"<pipeline>{heading}{''.join(text for _, text in transforms)}{xml}</pipeline>"


def write_pipeline(path, *transforms, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(pipeline_xml(*transforms, **how), encoding="utf-8")
    return path


def action(name, type, /, **options):
    return {"name": name, "type": type, **options}


def run(file, name="run", **passed):
    listed = [
        {"name": key, **(one if isinstance(one, dict) else {"value": one})} for key, one in passed.items()
    ]
    kind = "WORKFLOW" if file.endswith(".hwf") else "PIPELINE"
    return action(name, kind, filename="${PROJECT_HOME}/" + file, parameters={"parameter": listed})


def workflow(path, *actions, hops=None, parameters=None):
    """A hop is its two ends, then `ok`, `failed` or `off`. The default is one chain from the start."""
    actions = [action("Start", "SPECIAL"), *actions]
    listed = [
        {
            "from": start,
            "to": end,
            "enabled": how != ["off"],
            "unconditional": not how,
            "evaluation": how == ["ok"],
        }
        for start, end, *how in (map(str.split, hops) if hops else pairwise(one["name"] for one in actions))
    ]
    declared = [{"name": name, "default_value": value} for name, value in (parameters or {}).items()]
    body = tags(parameters={"parameter": declared}, actions={"action": actions}, hops={"hop": listed})
    path.write_text(f"<workflow>{body}</workflow>")


def walk(home, *transforms, **how):
    """Writes `main.hpl` in the project folder `home`, and walks it."""
    return walk_path(home, write_pipeline(home / "main.hpl", *transforms, **how))


def walk_path(home, path):
    if not (home / "project-config.json").exists():
        (home / "project-config.json").write_text("{}")
    with patch.dict(RULES, testsource=Rule(_test_source)):
        project = Project(home)
        resolver, call = scheduler_of(project).resolver(), Call(project.relative(path), "pipeline")
        reader = Reader(Subject(call.file, call.kind, ""), path, resolver.index.catalog)
        tree = CallTree(resolver.index.pipeline_files, CallResolver(resolver, reader), RULES, walk_workflow)
        return Walked(tree.walk_pipeline(call, tree.outcomes.setdefault(call, Outcome())))


def scheduler_of(project):
    """One with no model chosen."""
    return Scheduler(ModelIndex(ModelFiles(project), Selection((), {}), Namespaces()))


def sources(origins):
    def text(origin):
        flow = "" if origin.flow is Flow.IDENTITY else f":{origin.flow}"
        return f"{origin.relation.key.name}.{origin.column}{flow}{':masked' * origin.masking}"

    return " ".join(sorted(set(map(text, origins))))


class Walked:
    """Where a method takes a transform's name, the default is the last one in the file."""

    def __init__(self, walk):
        self.walk = walk
        self.effects = walk.effects

    def output(self, name=None):
        return self.walk.outputs[name or list(self.walk.pipeline.boxes)[-1]]

    def names(self, name=None):
        return [field.name for field in self.output(name).rows.fields]

    def fields(self, name=None):
        return {field.name: sources(field.origins) for field in self.output(name).rows.fields}

    def expressions(self, name=None):
        return {field.name: field.expression for field in self.output(name).rows.fields}

    def deciding(self, name=None):
        return sources(self.output(name).rows.row_origins)

    def complete(self, name=None):
        return self.output(name).complete

    @property
    def codes(self):
        return [warning.code for warning in self.effects.warnings]

    @property
    def reads(self):
        return [relation.key.name for relation in self.effects.reads]

    @property
    def writes(self):
        """Each written dataset's columns with their sources. The key `*` has what decides its rows."""
        written = {}
        for write in self.effects.writes:
            columns = written.setdefault(write.relation.key.name, {})
            for name, origins in (*(field[:2] for field in write.rows.fields), ("*", write.rows.row_origins)):
                if origins or name != "*":
                    columns[name] = (*columns.get(name, ()), *origins)
        return {name: {key: sources(value) for key, value in one.items()} for name, one in written.items()}


def _test_source(transform):
    columns = transform.options.texts("column")
    relation = Relation(dataset_key("test", transform.name), Knowledge.PARTIAL)
    fields = tuple(Field(name, (Origin(relation, name),)) for name in columns if name != "*")
    unlisted = rows_of([relation]).unlisted if "*" in columns else ()
    return transform.read(Rows(fields, relations=(relation,), unlisted=unlisted))
