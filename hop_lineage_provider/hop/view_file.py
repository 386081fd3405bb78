"""A saved lineage view (`.hlv`), which stores a question and never its answer."""

from collections.abc import Collection
from typing import Annotated, Literal

from lxml import etree

from hop_lineage_provider.core.errors import FileError, InputError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import Layer, job_name
from hop_lineage_provider.core.question import (
    DEFAULT_DEPTH,
    DatasetSeed,
    Direction,
    JobSeed,
    Question,
    Seed,
    TableSeed,
)
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.hop.xml_object import Tag, XmlObject, XmlSource, read_xml


class _StoredView(XmlObject):
    """Absent tags mean what they mean to Hop. Unknown values are refused, where Hop would ignore them."""

    description: Annotated[str | None, Tag("description", raw=True)] = None
    backend_name: str | None = None
    seed_kind: Literal["MODEL_TABLE", "DATASET", "JOB"] = "MODEL_TABLE"
    dataset_namespace: str | None = None
    dataset_name: str | None = None
    job_namespace: str | None = None
    job_name: str | None = None
    model_layer: Literal["DV", "BV", "DM", "CROSS"] = "DV"
    model_name: str | None = None
    logical_table: str | None = None
    model_filename: Annotated[str | None, Tag("modelFilename", raw=True)] = None
    direction: Direction = Direction.UPSTREAM
    depth: int = DEFAULT_DEPTH
    include_jobs: bool = False
    include_ops_overlay: bool = False
    layer_filters: Annotated[tuple[Layer, ...], Tag("layerFilters/layerFilter")] = ()
    resource_group: str | None = None


def read_view(path: AnyPath, variables: Variables) -> Question:
    stored = _StoredView.from_element(read_xml(path), XmlSource(path, variables.expand))
    return Question(
        seed=_seed(stored, path, variables),
        direction=stored.direction,
        depth=stored.depth if stored.depth > 0 else DEFAULT_DEPTH,
        include_jobs=stored.include_jobs,
        include_load_times=stored.include_ops_overlay,
        layers=saved_layers(stored.layer_filters),
        backend=stored.backend_name,
        group=stored.resource_group,
        name=path.stem,
        description=stored.description,
        model_filename=stored.model_filename,
    )


def saved_layers(layers: Collection[Layer]) -> frozenset[Layer]:
    """Hop has no layer PIPELINE, and counts all that is not a model's as SOURCE. So does a saved filter."""
    return frozenset((*layers, Layer.PIPELINE) if Layer.SOURCE in layers else layers)


def view_xml(question: Question) -> str:
    """The text of an `.hlv` file. Hop needs a table seed's layer and model, and other seeds' namespace."""
    if Layer.PIPELINE in question.layers and Layer.SOURCE not in question.layers:
        message = "Hop has no layer PIPELINE, so a saved view keeps pipelines only together with SOURCE."
        raise InputError("BAD_VALUE", f"{message} Add that layer, or leave the filter out.")
    tags = {
        "description": question.description,
        "backendName": question.backend,
        **_seed_tags(question.seed),
        "modelFilename": question.model_filename,
        "direction": question.direction,
        "depth": question.depth,
        "granularity": "TABLE",
        "includeJobs": "Y" if question.include_jobs else "N",
        "includeOpsOverlay": "Y" if question.include_load_times else "N",
    }
    root = etree.Element("hop-lineage-view")
    try:
        for tag, value in tags.items():
            if value is not None:
                etree.SubElement(root, tag).text = str(value)
        filters = etree.SubElement(root, "layerFilters")
        for layer in sorted(question.layers - {Layer.PIPELINE}, key=list(Layer).index):
            etree.SubElement(filters, "layerFilter").text = str(layer)
        etree.SubElement(root, "resourceGroup").text = question.group
    except ValueError as error:
        raise InputError(
            "BAD_VALUE", "The view holds a control character, which XML cannot store."
        ) from error
    return etree.tostring(root, encoding="unicode", pretty_print=True)


def _seed(stored: _StoredView, path: AnyPath, variables: Variables) -> Seed:
    if stored.seed_kind == "MODEL_TABLE" and stored.logical_table:
        return TableSeed(
            stored.logical_table,
            None if stored.model_layer == "CROSS" else Layer(stored.model_layer),
            stored.model_name,
            variables.if_resolved(stored.job_namespace),
            variables.if_resolved(stored.dataset_namespace),
        )
    if stored.seed_kind != "JOB" and stored.dataset_name:
        return DatasetSeed(stored.dataset_name, variables.if_resolved(stored.dataset_namespace))
    if stored.seed_kind != "DATASET" and stored.job_name:
        return JobSeed(stored.job_name, variables.if_resolved(stored.job_namespace))
    needed = {"MODEL_TABLE": "logicalTable", "DATASET": "datasetName", "JOB": "jobName"}[stored.seed_kind]
    raise FileError("BAD_VIEW", path, f"a {stored.seed_kind} view needs <{needed}>")


def _seed_tags(seed: Seed) -> dict[str, str | None]:
    match seed:
        case DatasetSeed():
            return {"seedKind": "DATASET", "datasetNamespace": seed.namespace, "datasetName": seed.name}
        case JobSeed():
            return {"seedKind": "JOB", "jobNamespace": seed.namespace, "jobName": seed.name}
        case TableSeed():
            return {
                "seedKind": "MODEL_TABLE",
                "datasetNamespace": seed.dataset_namespace,
                "datasetName": seed.table,
                "jobNamespace": seed.job_namespace,
                "jobName": seed.layer and job_name(seed.layer, seed.model or "", seed.table),
                "modelLayer": seed.layer or "CROSS",
                "modelName": seed.model,
                "logicalTable": seed.table,
            }
