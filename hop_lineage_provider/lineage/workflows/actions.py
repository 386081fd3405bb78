"""What each type of action reads and writes, and which models it loads."""

import re
from collections.abc import Callable, Iterator

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import read_text
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.pipelines.files import Box
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.lineage.pipelines.call import CallVariables, Invocation
from hop_lineage_provider.lineage.pipelines.call_tree import CallTree
from hop_lineage_provider.lineage.pipelines.context import FileContext, Transform
from hop_lineage_provider.lineage.pipelines.file_names import file_dataset
from hop_lineage_provider.lineage.pipelines.queries import database_of, table_name
from hop_lineage_provider.lineage.pipelines.sql_scripts import run_script
from hop_lineage_provider.lineage.pipelines.storing import checked, store, warn_unnamed
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Rows, rows_of

_MODEL_FILES = {
    "DATA_VAULT_UPDATE": "dataVaultModelFile",
    "BUSINESS_VAULT_UPDATE": "businessVaultModelFile",
    "DIMENSIONAL_UPDATE": "dimensionalModelFile",
}
_GROUP_UPDATE = "UPDATE_RESOURCE_DEFINITION_GROUP"
_GROUP_PARTS = {"includeDataVault": ".hdv", "includeBusinessVault": ".hbv", "includeDimensional": ".hdm"}
#: The types that move no data themselves.
_STILL = frozenset(
    """SPECIAL START DUMMY SUCCESS ABORT JOIN DELAY PIPELINE WORKFLOW REPEAT ENDREPEAT SET_VARIABLES
    WRITE_TO_LOG EVAL SIMPLE_EVAL EVAL_TABLE_CONTENT EVAL_FILES_METRICS WAIT_FOR_FILE WAIT_FOR_SQL
    CHECK_DB_CONNECTIONS CHECK_FILES_LOCKED TABLE_EXISTS COLUMNS_EXIST FILE_EXISTS FILES_EXIST FOLDER_IS_EMPTY
    FILE_COMPARE FOLDERS_COMPARE CREATE_FILE CREATE_FOLDER WRITE_TO_FILE DELETE_FILE DELETE_FILES
    DELETE_FOLDERS FTP_DELETE ADD_RESULT_FILENAMES DELETE_RESULT_FILENAMES DOS_UNIX_CONVERTER PING TELNET
    WEBSERVICE_AVAILABLE SNMP_TRAP SYSLOG SEND_NAGIOS_PASSIVE_CHECK MAIL MAIL_VALIDATOR MSGBOX_INFO
    PGP_VERIFY_FILES XML_WELL_FORMED XSD_VALIDATOR DTD_VALIDATOR SET_PASSWORD_ENCODER DOCUMENTATION
    NEO4J_CHECK_CONNECTIONS NEO4J_INDEX NEO4J_CONSTRAINT BEGIN_VAULT_UPDATE END_VAULT_UPDATE
    GENERATE_EXECUTION_MAP IMPORT_DBT_PROJECT DIMENSIONAL_PUBLISH VALIDATE_RESOURCE_DEFINITIONS
    HARVEST_SOURCE_METADATA MEASURE_DATA_QUALITY EVALUATE_QUALITY_GATE EXPORT_ARCHITECTURE
    EXPORT_DATA_LINEAGE""".split()  # noqa: SIM905
) | {_GROUP_UPDATE, *_MODEL_FILES}
_STILL_COMMAND = re.compile(
    r"(?:#|::|rem\b).*|@?(?:echo|sleep|exit|true|false|set|cd|pwd|ls|date|mkdir|chmod|rm|touch)\b[^|>&;`(]*|",
    re.IGNORECASE,
)
_URL_MARK = re.compile(r"^EMPTY_(?:SOURCE|DEST)_URL-\d+-")
_FILE_KINDS = {"csv": "CSV", "txt": "CSV", "parquet": "PARQUET", "json": "JSON", "xml": "XML"}


class Action(Transform):
    """An action as the rules for datasets see it: a transform with no input, and effects of its own."""

    def __init__(self, context: FileContext, box: Box, tree: CallTree, variables: CallVariables) -> None:
        super().__init__(context, box, context.effects, {}, Rows())
        self.tree = tree
        self.variables = variables

    def warn(self, code: str, cause: str, missing: str | None = None) -> None:
        file = self.context.file_name
        message = f"{file}, action {self.name}: {cause}."
        self.effects.warnings[LineageWarning(code, message, file, self.name, missing)] = None

    def text_of(self, path: str) -> str:
        """A file's text. One that cannot be read is a warning, and empty."""
        files = self.tree.files
        try:
            if name := self.tree.file_named(self, path):
                return read_text(files.path(name))
        except InputError as error:
            self.warn("CALL_NOT_FOLLOWED", f"it needs {files.cause(error)}")
        return ""


def record_effects(action: Action) -> None:
    """Records the datasets that the action reads and writes."""
    kind = action.type.upper()
    if kind in _RULES:
        _RULES[kind](action)
    elif kind not in _STILL:
        cause = f"its type {action.type or '(none)'} is not followed, so any data that it moves is missing"
        action.warn("ACTION_NOT_FOLLOWED", cause)


def model_runs(action: Action) -> Iterator[Invocation]:
    """The model or the group of models that the action loads."""
    kind, options, file = action.type.upper(), action.options, action.context.file_name
    if (kind != _GROUP_UPDATE and kind not in _MODEL_FILES) or options.flag("doNotUpdateTargetDatabase"):
        return
    sources = options.text("recordSourceGroup").strip()
    if kind == _GROUP_UPDATE:
        suffixes = tuple(suffix for tag, suffix in _GROUP_PARTS.items() if options.flag(tag, default=True))
        if group := checked(action, options.text("resourceDefinitionGroup").strip()):
            yield Invocation(file, action.name, "group", group, (), suffixes, sources)
        else:
            warn_unnamed(action, "group")
    elif model := action.tree.file_named(action, options.text(_MODEL_FILES[kind])):
        tables = tuple(filter(None, map(str.strip, options.text("selectedTableNames").split(","))))
        yield Invocation(file, action.name, "model", model, tables, (), sources)


def _sql(action: Action) -> None:
    options = action.options
    sql = action.text_of(options.text("sqlfilename")) if options.flag("sqlfromfile") else options.raw("sql")
    if sql.strip():
        run_script(action, action.context.expand(sql) if options.flag("useVariableSubstitution") else sql)


def _table(action: Action, schema: str, table: str) -> Relation | None:
    if not table.strip():
        warn_unnamed(action, "table")
        return None
    return action.context.datasets.table(
        database_of(action), table_name(action, schema.strip(), table.strip())
    )


def _file(action: Action, path: str, mask: str = "", kind: str = "") -> Relation:
    kind = kind or _FILE_KINDS.get((mask or path).rstrip("$").rpartition(".")[2].lower(), "UNKNOWN")
    home, deep = as_text(action.tree.project.home), action.options.flag("include_subfolders")
    key, location = file_dataset(home, path, kind, mask, subfolders=deep)
    checked(action, f"{key.namespace.removeprefix('file')} {key.name}".strip())
    return action.context.datasets.other(key, location)


def _truncate(action: Action) -> None:
    if action.options.flag("arg_from_previous"):
        action.warn("NAME_AT_RUN_TIME", "its tables are named by result rows, at run time")
        return
    for entry in action.options.each("fields/field"):
        if table := _table(action, entry.text("schemaname"), entry.text("name")):
            action.write(table, Rows())


def _bulk(action: Action) -> None:
    """Between a table and a text file, whose columns have no names but those of the table's."""
    options = action.options
    table, path = (
        _table(action, options.text("schemaname"), options.text("tablename")),
        options.text("filename"),
    )
    if not path:
        warn_unnamed(action, "file")
    if not table or not path:
        return
    file, exports = _file(action, path, kind="CSV"), action.type.upper() == "MYSQL_BULK_FILE"
    source, target = (table, file) if exports else (file, table)
    rows = action.read(rows_of([source]))
    if names := [
        one.strip(' `"') for one in options.text("listattribut", "listcolumn").split(",") if one.strip()
    ]:
        rows = Rows(tuple(action.field(name, rows) for name in names))
        if not exports:
            action.context.datasets.note_layout(file, names)
    store(action, target, rows)


def _copy(action: Action) -> None:
    options = action.options
    if options.flag("simulate"):
        return
    if options.flag("arg_from_previous"):
        action.warn("NAME_AT_RUN_TIME", "its files are named by result rows, at run time")
        return
    for entry in options.each("fields/field"):
        source, target = (
            _URL_MARK.sub("", entry.text(f"{end}_filefolder").strip()).replace("\\", "/")
            for end in ("source", "destination")
        )
        if not source or not target:
            continue
        name = source.rpartition("/")[2]
        is_file = "." in name or (
            "${" in name and not entry.raw("wildcard") and options.flag("destination_is_a_file")
        )
        mask = "" if is_file else entry.text("wildcard") or ".*"
        if options.flag("add_date") or options.flag("add_time") or options.flag("SpecifyFormat"):
            action.warn("APPROXIMATE_LINEAGE", "the time that it adds to the names of its files is left out")
        if options.flag("destination_is_a_file"):
            copy = _file(action, target)
        else:
            copy = _file(action, target, mask) if mask else _file(action, f"{target}/{name}")
        # A copy has whatever columns its readers ask for.
        action.write(copy, action.read(rows_of([_file(action, source, mask)])))


def _shell(action: Action) -> None:
    lines = action.options.raw("script").splitlines()
    if not action.options.flag("insertScript") or not all(
        _STILL_COMMAND.fullmatch(one.strip()) for one in lines
    ):
        action.warn("ACTION_NOT_FOLLOWED", "it runs a script, so any data that this moves is missing")


_RULES: dict[str, Callable[[Action], None]] = {
    "SQL": _sql,
    "TRUNCATE_TABLES": _truncate,
    "MYSQL_BULK_LOAD": _bulk,
    "MSSQL_BULK_LOAD": _bulk,
    "MYSQL_BULK_FILE": _bulk,
    "COPY_FILES": _copy,
    "MOVE_FILES": _copy,
    "SHELL": _shell,
}
