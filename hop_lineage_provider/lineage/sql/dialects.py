"""Where databases differ in what a name means. None is a database whose dialect is not known."""

from enum import Enum, auto

_MYSQL = frozenset({"mysql", "singlestore", "doris"})

RECURSIVE_WITHOUT_SAYING_SO = frozenset({"tsql", "oracle", "snowflake", "sqlite"})
#: `value.method(...)`. Elsewhere, what comes before the dot is a schema.
HAS_METHODS = frozenset({"tsql", "oracle", "duckdb", "teradata", None})
#: `column.field`, without brackets around the column.
HAS_DOTTED_FIELDS = frozenset({"bigquery", "duckdb", "databricks", "hive", "clickhouse"})
#: `->` only ever reads JSON.
HAS_NO_LAMBDAS = frozenset({"postgres", "redshift", "mysql", "singlestore", "sqlite"})
#: A USING column stays where the left table has it, instead of coming first.
KEEPS_USING_IN_PLACE = frozenset({"sqlite", "duckdb", "clickhouse"})
#: USING columns come in the table's order, and a right join puts the right table first.
ORDERS_USING_BY_TABLE = _MYSQL
UNPIVOTS_VALUE_FIRST = frozenset({"tsql", "bigquery"})
#: A pivot's column for the value 'a' is named 'a', with the quotes.
QUOTES_PIVOT_NAMES = frozenset({"snowflake", "oracle"})


class Aliases(Enum):
    """Whether a clause may name the select list's outputs, and how eagerly."""

    NEVER = auto()
    #: A table's column wins. If a table's columns are not known, both readings are possible.
    AFTER_COLUMNS = auto()
    #: As the last, but in a clause where the alias is what people mean.
    BEFORE_UNLISTED = auto()
    #: The alias wins, unless the name is aggregated or grouped by.
    UNLESS_GROUPED = auto()
    FIRST = auto()


_LATERAL_ALIASES = frozenset({"snowflake", "redshift", "duckdb", "teradata", None})


def aliases_in(clause: str, dialect: str | None) -> Aliases:
    """`order` is for an expression there: a bare name in ORDER BY means the output in every database."""
    if dialect == "clickhouse":
        return Aliases.FIRST
    if clause == "select":
        return Aliases.AFTER_COLUMNS if dialect in {*_LATERAL_ALIASES, "databricks"} else Aliases.NEVER
    if clause == "where":
        return Aliases.AFTER_COLUMNS if dialect in {*_LATERAL_ALIASES, "sqlite"} else Aliases.NEVER
    if dialect == "tsql" or (dialect == "postgres" and clause != "group"):
        return Aliases.NEVER
    if dialect == "bigquery" and clause == "group":
        return Aliases.FIRST
    if clause == "having" and dialect in {*_MYSQL, "duckdb", "bigquery", "databricks", "hive"}:
        return Aliases.UNLESS_GROUPED
    return Aliases.BEFORE_UNLISTED


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SESSION = "user current_role current_schema session_user system_user"
_PSEUDO_COLUMNS: dict[str | None, frozenset[str]] = {
    None: _words(f"{_SESSION} rownum rowid"),
    "postgres": _words(f"{_SESSION} ctid xmin xmax cmin cmax tableoid"),
    "redshift": _words(f"{_SESSION} current_user_id current_aws_account current_namespace"),
    "duckdb": _words(f"{_SESSION} current_catalog rowid"),
    "tsql": _words("user session_user system_user"),
    "oracle": _words("user uid rownum rowid ora_rowscn dbtimezone sessiontimezone"),
    "sqlite": _words("rowid oid _rowid_"),
    "snowflake": _words("metadata$action metadata$isupdate metadata$row_id metadata$filename"),
    "bigquery": _words("_partitiontime _partitiondate _table_suffix _file_name"),
    "databricks": _words("user session_user _metadata"),
    "hive": _words("input__file__name block__offset__inside__file grouping__id"),
    "clickhouse": _words("_part _part_index _part_offset _partition_id _table _shard_num _path _file"),
    "teradata": _words("user date time session role current_role account database profile rowid"),
    **{one: _words("current_role utc_date utc_time utc_timestamp") for one in _MYSQL},
}
_OF_CONNECT_BY = _words("level connect_by_isleaf connect_by_iscycle")
_RESERVES_SESSION_WORDS = frozenset({"postgres", "redshift", "tsql", "oracle"})


def is_pseudo_column(name: str, dialect: str | None, *, hierarchical: bool) -> bool:
    """Whether the database supplies this unquoted name where no table has it."""
    return name in _PSEUDO_COLUMNS.get(dialect, ()) or (hierarchical and name in _OF_CONNECT_BY)


def is_reserved(name: str, dialect: str | None) -> bool:
    """Whether a pseudo-column wins even over a table's column of that name."""
    return dialect in _RESERVES_SESSION_WORDS and name in ("user", "session_user", "current_role")


_UNIT_FIRST_OF_THREE = _words(
    "dateadd date_add datesub date_sub datediff date_diff datediff_big date_bucket timeadd timediff "
    "timestampadd timestamp_add timestampsub timestamp_sub timestampdiff timestamp_diff"
)
_UNIT_FIRST_OF_TWO: dict[str | None, frozenset[str]] = {
    None: _words("date_trunc"),
    "snowflake": _words("date_part date_trunc"),
    "tsql": _words("datepart datename datetrunc"),
    "redshift": _words("date_part datepart pgdate_part"),
    **{one: _words("get_format") for one in _MYSQL},
}
_SPATIAL_PROPERTIES = _words("lat long stx sty stsrid hasz hasm")
_BIGQUERY_UNITS = {"diff": 2, "trunc": 1, "day": 1, "week": 0}
_UNITS = _words(
    "year yyyy yy yr quarter qtr month mon mm week wk weekiso weekofyear day dd dayofmonth "
    "hour hh hr minute mi min second sec millisecond ms microsecond us nanosecond ns"
)


def may_be_a_field(name: str, dialect: str | None) -> bool:
    """Whether `x.name` may go into the column x. T-SQL's spatial types have a few properties."""
    return dialect in HAS_DOTTED_FIELDS or (dialect == "tsql" and name.lower() in _SPATIAL_PROPERTIES)


def is_date_part(word: str, function: str, position: int, count: int, dialect: str | None) -> bool:
    """Whether a bare word, as that one of a function's `count` arguments, is a keyword such as `day`."""
    is_unit = word in _UNITS or word.removesuffix("s") in _UNITS
    if function == "isjson":
        return position == 1
    if dialect == "bigquery":
        is_temporal = function.startswith(("date", "time", "last_day", "week"))
        return is_temporal and _BIGQUERY_UNITS.get(function.rpartition("_")[2]) == position
    if dialect == "snowflake" and position == 1:
        return function == "last_day" or (function == "trunc" and is_unit)
    if position or dialect in ("duckdb", "sqlite") or (dialect, function) == ("postgres", "date_add"):
        return False
    if function in _UNIT_FIRST_OF_THREE and count >= 3:
        return is_unit or dialect not in (None, "postgres", "clickhouse")
    return function in _UNIT_FIRST_OF_TWO.get(dialect, ()) and (is_unit or dialect is not None)
