"""Transforms that call an API, run a command or ask Hop itself."""

import re

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended
from hop_lineage_provider.lineage.pipelines.service_shapes import (
    all_facts,
    service_dataset,
)
from hop_lineage_provider.lineage.pipelines.shapes import Adds, Shape, rule
from hop_lineage_provider.lineage.pipelines.storing import (
    column_of,
    is_followed,
    metadata,
    named_by_field,
    option,
    reading,
    store,
    stored_as,
    warn_unnamed,
)
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Field, Rows

_URL = re.compile(r"([^/]*//[^/]*|[^/]*)(.*)", re.DOTALL)
#: Webhooks and some APIs take their key as a part of the path.
_KEY_IN_PATH = re.compile(r"(?<=/)(?=[^/]{0,200}\d)(?=[^/]{0,200}[A-Za-z0-9]{16})[^/$]{20,}(?=/|$)")


class RestConnection(JsonObject):
    base_url: str = ""


def _api(transform: Transform, url_option: str = "url") -> tuple[Relation | None, list[str]]:
    """The API, and the field that names it if there is one."""
    options = transform.options
    if options.flag("urlInField"):
        field = options.text("urlField")
        return service_dataset(transform, "API", "http", named_by_field(transform, "URL", field)), [field]
    url = option(options, url_option)
    if (name := options.text("connection_name")) and "://" not in url:
        connection = metadata(transform, "restconnection", RestConnection, name)
        base = transform.context.expand(connection.base_url) if connection else f"http://{name}"
        url = f"{base.rstrip('/')}/{url.lstrip('/')}"
    match = _URL.fullmatch(safe_url(url).partition("?")[0].partition(";")[0])
    if not url or not match:
        warn_unnamed(transform, "URL")
        return None, []
    return service_dataset(
        transform, "API", match[1] or "http", _KEY_IN_PATH.sub("***", match[2]).rstrip("/") or "/"
    ), []


def _request(sends: str, asks: str, method: str = "") -> Shape:
    """A request reads its response and, unless it only gets, writes what it sends.

    :param sends: The options that name the fields which it sends.
    :param asks: Those that name its other fields, such as headers.
    """

    def apply(transform: Transform, rows: Rows) -> Rows:
        options = transform.options
        api, naming = _api(transform)
        sent, asking = (
            [name for path in paths.split() for name in options.texts(path)] for paths in (sends, asks)
        )
        chosen = [options.text("methodFieldName")] if options.flag("dynamicMethod") else []
        writes = bool(chosen) or (method or options.text("method") or "GET").upper() not in (
            "GET",
            "HEAD",
            "OPTIONS",
        )
        choosing = transform.origins((*naming, *chosen, *asking), Flow.CONDITIONAL)
        if api and writes:
            store(transform, api, Rows(tuple(stored_as(transform, "", name) for name in sent)), choosing)
        apis = [api] if api and (not writes or is_followed(transform)) else []
        reading(transform, apis)
        origins = transform.origins(sent, Flow.CONDITIONAL) + choosing
        parts = {"name": "response", "code": "status", "response_time": "", "response_header": "headers"}
        named = [(options.text(f"result/{tag}"), column) for tag, column in parts.items()]
        if options.flag("streamingEnabled"):
            named += [
                (options.text(f"streamingEvent{tag}Field"), f"event {tag.lower()}") for tag in ("Name", "Id")
            ]
        return appended(
            rows,
            (
                Field(name, column_of(apis, column) + origins)
                if column
                else Field(name, expression="the time taken")
                for name, column in named
            ),
        )

    return apply


def _web_service(transform: Transform) -> Rows:
    options, (api, _) = transform.options, _api(transform, "wsURL")
    apis = [api] if api else []
    reading(transform, apis)
    asking = transform.origins(options.texts("fieldsIn/field/name"), Flow.CONDITIONAL)
    returned = ((one.text("name"), one.text("wsName")) for one in options.each("fieldsOut/field"))
    rows = (
        transform.rows if options.flag("passingInputData") else Rows(row_origins=transform.rows.row_origins)
    )
    return appended(
        rows, (Field(name, column_of(apis, column or name) + asking) for name, column in returned)
    )


def _runs_a_command(transform: Transform, rows: Rows) -> Rows:
    transform.warn("PROCEDURE_NOT_FOLLOWED", "what its command reads and writes is unknown")
    return rows if transform.type != "SSH" or transform.options.flag("dynamicCommandField") else Rows()


def _chat(transform: Transform) -> Rows:
    options = transform.options
    names = "identifier model_type model_name finish_reason"
    names += " input_token_count output_token_count total_token_count"
    origins = transform.origins([options.text("inputField")], Flow.TRANSFORMATION)
    prefix = options.text("outputFieldNamePrefix")
    about = (
        Field(prefix + name, expression="about the answer") for name in (*names.split(), "inference_time")
    )
    return appended(
        transform.rows, (*about, Field(f"{prefix}output", origins, expression="a language model's answer"))
    )


def _execution_info(transform: Transform) -> Rows:
    names = _EXECUTION_FIELDS.get(transform.options.text("operationType"), _EXECUTION).split()
    return appended(transform.rows, (Field(name, expression="from Hop's record of a run") for name in names))


def _tokens_replaced(transform: Transform) -> Rows:
    options = transform.options
    names = options.texts("fields/field/field_name")
    names += options.texts("input_field_name") if options.text("input_type").lower() == "field" else []
    if "file" in (options.text("input_type").lower(), options.text("output_type").lower()):
        transform.warn("TRANSFORM_NOT_UNDERSTOOD", "the files that it reads or writes are not followed")
    name = options.text("output_field_name") if options.text("output_type").lower() == "field" else ""
    origins = transform.origins(names, Flow.TRANSFORMATION)
    return appended(
        transform.rows, [Field(name, origins, "String", f"a text with {', '.join(names)} filled in")]
    )


def _server_status(transform: Transform) -> Rows:
    options, names = transform.options, []
    for part in _SERVER_STATUS.split():
        usual = re.sub(r"_(.)", lambda match: match[1].upper(), part)
        names.append(options.text(f"{part}_field") if options.has(f"{part}_field") else usual)
    return appended(transform.rows, (Field(name, expression="a Hop server's status") for name in names))


_EXECUTION = (
    "executionId parentId name executionType filename executorXml metadataJson registrationDate "
    "executionStartDate "
    "runConfigurationName logLevel updateTime loggingText failed statusDescription executionEndDate"
)
_EXECUTION_FIELDS = {
    **dict.fromkeys(("GetExecutionIds", "FindChildIds", "FindParentId"), "id"),
    "DeleteExecution": "deleted",
    "GetExecutionData": "parentId ownerId collectionDate finished setKey name copyNr description "
    "logChannelId setRowMetaJson setRowNr setRowDataJson",
}
_SERVER_STATUS = (
    "error_message status_description server_load memory_free memory_total cpu_cores cpu_process_time "
    "os_name os_version os_architecture active_pipelines finished_pipelines active_workflows "
    "finished_workflows available response_ns"
)
_COMMAND_FIELDS = ("processfield", "argumentFields/argumentField/argumentFieldName", "commandfieldname")
RULES: dict[str, Rule] = {
    "Rest": rule(
        _request(
            "bodyField parameters/parameter/field matrixParameters/matrixParameter/field",
            "headers/header/field",
        )
    ),
    "Http": rule(_request("lookup/arg/name", "lookup/header/name", "GET")),
    "HttpPost": rule(_request("requestEntity lookup/arg/name lookup/query/name", "", "POST")),
    "WebServiceLookup": Rule(_web_service),
    "WebServiceAvailable": rule(Adds("resultfieldname", "whether {0} answers", sources=("urlField",))),
    "LanguageModelChat": Rule(_chat),
    "SSH": rule(
        _runs_a_command,
        *(
            Adds(name, "a command's output", sources=_COMMAND_FIELDS)
            for name in ("stdOutFieldName", "stdErrFieldName")
        ),
    ),
    "ExecProcess": rule(
        _runs_a_command,
        *(
            Adds(f"{name}fieldname", "a command's output", sources=_COMMAND_FIELDS)
            for name in ("result", "error", "exitvalue")
        ),
    ),
    "TokenReplacementPlugin": Rule(_tokens_replaced),
    "ExecInfo": Rule(_execution_info),
    "GetServerStatus": Rule(_server_status),
    "MetadataInput": rule(
        all_facts(
            "from the project's metadata",
            "providerFieldName typeKeyFieldName typeNameFieldName typeDescriptionFieldName "
            "typeClassFieldName nameFieldName jsonFieldName",
        )
    ),
}
