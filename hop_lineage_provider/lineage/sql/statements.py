"""What a script of SQL statements reads and writes, column by column.

Statements that only name tables are told by their first words, since every database has options of its own
for them. Whatever computes a value is parsed, and goes to the query reader.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows, rows_of
from hop_lineage_provider.lineage.sql.changes import ChangeReader
from hop_lineage_provider.lineage.sql.limits import UnreadableSqlError
from hop_lineage_provider.lineage.sql.parsing import TableName, check_length, parse_statements
from hop_lineage_provider.lineage.sql.reader import read_query
from hop_lineage_provider.lineage.sql.scope import Doubt, Statement
from hop_lineage_provider.lineage.sql.script_tables import ScriptDatasets, ScriptTables
from hop_lineage_provider.lineage.sql.script_text import NAME, ScriptText, bracketed
from hop_lineage_provider.lineage.sql.script_values import ScriptValues

MAX_STATEMENTS = 5_000

_pattern = partial(re.compile, flags=re.IGNORECASE)

_CREATE = _pattern(
    r"(?:CREATE|DECLARE(?= \w+ TEMP))"
    r"(?P<how>(?: (?!PUBLICATION|FUNCTION|PROC|TYPE|INDEX|STREAM|ON )\S+){0,10}?)"
    r" (?:TABLE|VIEW) (?:IF NOT EXISTS )?"
    rf"(?P<name>{NAME})(?P<rest>.*)"
)
_REDEFINE = _pattern(rf"(?:ALTER|REPLACE) (?P<how>)VIEW (?P<name>{NAME})(?P<rest>.*\bAS\b.*)")
_TABLE_VARIABLE = _pattern(r"DECLARE (?P<name>@\w+) (?:AS )?TABLE(?P<how>)(?P<rest>.*)")
_AS_QUERY = _pattern(r"(?:\bAS\b ?|^)(?=[( ]{0,20}(?:SELECT|WITH (?!\()|VALUES|TABLE|FROM)\b)")
_AFTER_A_QUERY = _pattern(r" WITH (?:(NO )?DATA\b.*|(?:\w+ )?CHECK OPTION|READ ONLY|NO SCHEMA BINDING)$")
_CONSTRAINT = r"(?:CONSTRAINT|PRIMARY KEY|FOREIGN KEY|UNIQUE|CHECK|EXCLUDE|FULLTEXT|PERIOD FOR)\b"
_NO_COLUMN = _pattern(rf"{_CONSTRAINT}|(?:KEY|INDEX) ?(?:\S+ ?)?\((?!\d|max)")
_ALTER = _pattern(rf"ALTER (?:TABLE|(?:MATERIALIZED )?VIEW) (?:IF EXISTS )?(?:ONLY )?({NAME}) (.*)")
_DROP = _pattern(r"DROP (?:TEMPORARY |MATERIALIZED )?(?:TABLE|VIEW) (?:IF EXISTS )?(.*)")
_TRUNCATE = _pattern(r"TRUNCATE (?:TABLE )?(?:IF EXISTS )?(.*)")
_LISTED_NAME = _pattern(rf"(?:^|, ?)(?:ONLY )?({NAME})")
_SP_RENAME = _pattern(r"(?:EXEC\w* )?(?:\w+\.)?sp_rename (?:@\w+ ?= ?)?N?('\d+') ?, ?(?:@\w+ ?= ?)?N?('\d+')")
_USE = _pattern(
    r"(?:USE(?! ROLE| WAREHOUSE| SECONDARY)(?P<level> SCHEMA| DATABASE| CATALOG)?"
    r"|(?:ALTER SESSION )?SET (?:LOCAL |SESSION )?(?P<path>search_path|(?:CURRENT_)?SCHEMA)(?: TO| ?=)?)"
    r" ?(?P<to>.+)"
)
_COPY = _pattern(rf"(?:COPY(?: INTO)?|BULK INSERT) ?(?P<name>{NAME})?(?P<rest>.*)")
_LOAD = _pattern(
    rf"LOAD DATA [\w ]*IN(?:FILE|PATH) (?P<file>'\d+') [\w ]*?INTO TABLE (?P<name>{NAME})(?P<rest>.*)"
)
_CONDITION = _pattern(r"(?:IF|ELSE?IF|WHILE)\b(.*)")
_OPAQUE = _pattern(
    r"(?:CALL|EXEC|EXECUTE|DO|PERFORM|PREPARE|REFRESH)\b|\{|INSERT\b[^']*\bEXEC(?:UTE)? |DECLARE \S+ CURSOR"
    r"|CREATE (?:OR \w+ )?(?:TRIGGER|RULE|EVENT|TASK|PIPE)\b"
)
_ASSIGNMENT = _pattern(r"SET (@?\w+) ?([-+*/:]?)=(.*)")
_DECLARED = _pattern(r"(@?\w+)(?:.*?(?:=|\bDEFAULT\b)(.*))?")
_HARMLESS = _pattern(
    r"(?:SET|RESET|USE|GRANT|REVOKE|DENY|ANALY[SZ]E|VACUUM|REINDEX|CLUSTER|COMMENT|BEGIN|START|END|COMMIT"
    r"|ROLLBACK|SAVE|SAVEPOINT|RELEASE|LOCK|UNLOCK|PRINT|RAISERROR|THROW|RETURN|SHOW|DESCRIBE|PRAGMA|FLUSH"
    r"|CHECKPOINT|OPTIMIZE|DBCC|WAITFOR|NOTIFY|DISCARD|DEALLOCATE|CLOSE|COLLECT|INSTALL|NULL|BREAK|CONTINUE"
    r"|CREATE|ALTER|DROP|UPDATE STATISTICS|EXPLAIN(?!.{0,40}ANALY[SZ]E))\b"
)
_HARMLESS_CALL = _pattern(r"setval|nextval|set_config|pg_\w+|version|sleep")
#: Forms that sqlglot does not parse, each with one that moves the same data.
_RESPELLINGS = [
    (_pattern(pattern), replacement)
    for pattern, replacement in (
        (r"^(?:REPLACE|UPSERT) (?:INTO )?", "INSERT INTO "),
        (r"^(INSERT|UPDATE|DELETE) (?:(?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE) )+", r"\1 "),
        (r"\b(INSERT|UPDATE|DELETE|MERGE) TOP ?\(\w+\)(?: PERCENT)?", r"\1"),
        (r" OVERRIDING (?:SYSTEM|USER) VALUE\b", ""),
        (r" WITH ?\((?:(?:TABLOCKX?|HOLDLOCK|ROWLOCK|UPDLOCK|SERIALIZABLE)[, ]*)+\)", " "),
        (rf"\bDELETE FROM ({NAME}) FROM\b", r"DELETE \1 FROM"),
        (rf"(SET |, ?)({NAME}) ?([-+*/])=", r"\1\2 = \2 \3"),
    )
]


class Script(NamedTuple):
    #: In order. The fields are named as the dataset's columns; there are none where rows are only deleted.
    writes: list[tuple[Relation, Rows]]
    #: The datasets that it reads, and the columns that it names.
    read: Rows


def read_script(
    sql: str,
    dialect: str | None,
    datasets: ScriptDatasets,
    report: Callable[[Doubt], None],
    parameters: Sequence[Field] = (),
    *,
    substituted: bool = False,
) -> Script:
    """Follows each statement that can be followed, and reports the others.

    :param parameters: What each `?` stands for. Every statement starts again with the first.
    :param substituted: Whether they are instead pasted into the text, at each `?` of the whole script.
    """
    reader = _ScriptReader(dialect, datasets, report, ScriptValues(dialect, parameters))
    try:
        check_length(sql)
        reader.run(sql, substituted)
    except UnreadableSqlError as error:
        report(Doubt("SQL_NOT_PARSED", f"not all that its SQL does is known, because {error}"))
    writes = reader.tables.writes
    stored = (origin for _, rows in writes for one in rows.fields for origin in one.origins)
    # `UPDATE t SET a = 1` was followed as a query on t, but reads nothing.
    unread = {relation for relation, _ in writes} - {one.relation for one in (*reader.referenced, *stored)}
    relations = tuple(one for one in reader.relations if one not in unread)
    return Script(writes, Rows(relations=relations, referenced=tuple(reader.referenced)))


class _ScriptReader:
    def __init__(
        self,
        dialect: str | None,
        datasets: ScriptDatasets,
        report: Callable[[Doubt], None],
        values: ScriptValues,
    ) -> None:
        self.relations: dict[Relation, None] = {}
        self.referenced: dict[Origin, None] = {}
        self._work = Statement(dialect)
        self.tables = ScriptTables(datasets, self._warn, self._work.spend)
        self._dialect = dialect
        self._datasets = datasets
        self._report = report
        self._values = values
        self._text = ScriptText("", dialect)
        self._line = 1

    def run(self, sql: str, substituted: bool) -> None:
        self._text = ScriptText(self._values.with_stand_ins(sql, substituted), self._dialect)
        steps: list[tuple[int, Callable[[], None]]] = []

        def plan(text: str) -> None:
            moves = list(self._moves(text))
            for old, new in moves:
                self.tables.expect_move(len(steps), old, new)
                steps.append((self._line, partial(self.tables.move, old, new)))
            if not moves:
                steps.append((self._line, partial(self._statement, self._values.bound(text))))

        statements = list(islice(self._text.statements(), MAX_STATEMENTS + 1))
        if len(statements) > MAX_STATEMENTS:
            raise UnreadableSqlError(f"it has more than {MAX_STATEMENTS:,} statements")
        for line, text in statements:
            self._line = line
            self._attempt(partial(plan, text))
        for self.tables.step, (self._line, step) in enumerate(steps):
            self._attempt(step)

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            self._work.spend(50)
            step()
            return
        except UnreadableSqlError as error:
            # Past the limit, this ends the whole script.
            self._work.spend(0)
            # The parser's message quotes the text, which may be data.
            cause = str(error).partition(" at its line")[0]
        except RecursionError:
            cause = "it is nested too deeply"
        except (SqlglotError, AttributeError, LookupError, TypeError, ValueError):
            cause = "it has a form that cannot be followed"
        self._warn("SQL_NOT_PARSED", f"what the statement reads and writes is unknown, because {cause}")

    def _warn(self, code: str, cause: str, missing: str | None = None) -> None:
        self._report(Doubt(code, f"at line {self._line} of its SQL, {cause}", missing))

    def _parse(self, text: str) -> exp.Expr:
        # Masking could remove a parameter, so it is done to the expressions that come out.
        tree, *_ = parse_statements(self._text.restored(text), self._dialect, masked=False)
        if tree is None:
            raise UnreadableSqlError("it is empty")
        return self._values.filled_in(tree, self._warn)

    def _name(self, text: str) -> TableName:
        return TableName.of(self._parse(f"SELECT 1 FROM {text}").args["from_"].this)

    def _string(self, text: str) -> str:
        return self._values.named(self._text.restored(text)[1:-1], self._warn)

    def _read(self, query: exp.Expr) -> Rows:
        def find_table(name: TableName) -> Rows:
            return self._values.table_rows(name) or self.tables.rows(name)

        def report(doubt: Doubt) -> None:
            self._warn(doubt.code, self._values.shown(doubt.cause).replace("its SQL", "it", 1), doubt.missing)

        statement = Statement(self._dialect, steps=self._work.steps, keeps_candidates=True)
        try:
            rows = read_query(self._values.without_data(query), self._dialect, find_table, report, statement)
        finally:
            self._work.steps = max(self._work.steps, statement.steps)
        rows = replace(rows, fields=tuple(map(self._values.described, rows.fields)))
        self.relations.update(dict.fromkeys(rows.relations))
        self.referenced.update(dict.fromkeys(rows.referenced))
        return rows

    def _changes(self) -> ChangeReader:
        return ChangeReader(self.tables, self._read, self._values.as_table, self._warn)

    def _follow(self, text: str) -> Rows:
        return self._changes().follow(self._parse(text))

    def _moves(self, text: str) -> Iterator[tuple[TableName, TableName | None]]:
        """The tables that a statement renames or drops, each with its new name."""
        if match := _DROP.match(text):
            yield from ((self._name(name), None) for name in _LISTED_NAME.findall(match[1]))
        elif text.upper().startswith("RENAME "):
            for old, new in _pattern(rf"(?<=[ ,])({NAME}) TO ({NAME})").findall(text):
                yield self._name(old), self._name(new)
        elif (match := _SP_RENAME.match(text)) and (name := self._name(self._string(match[1]))):
            if "," not in text[match.end() :] or "'OBJECT'" in self._text.restored(text).upper():
                yield name, name._replace(name=self._string(match[2]))
        elif (match := _ALTER.match(text)) and (
            action := _pattern(rf"(RENAME(?: TO| AS)?|SWAP WITH|SET SCHEMA) ({NAME})").fullmatch(match[2])
        ):
            name, other, verb = self._name(match[1]), self._name(action[2]), action[1].upper()
            if verb == "SWAP WITH":
                aside = name._replace(name=f"{name.name} before the swap")
                yield from ((name, aside), (other, name), (aside, other))
            elif verb == "SET SCHEMA":
                yield name, name._replace(schema=other.name)
            else:
                stays = not other.schema and self._dialect not in ("mysql", "snowflake")
                yield name, name._replace(name=other.name) if stays else other

    def _statement(self, text: str) -> None:
        is_block = self._dialect == "oracle" and text.upper().startswith("DECLARE")
        if is_block or _OPAQUE.match(text):
            self._opaque()
        elif match := _CREATE.match(text) or _REDEFINE.match(text) or _TABLE_VARIABLE.match(text):
            self._create(match)
        elif match := _ALTER.match(text):
            self._alter(self._name(match[1]), match[2])
        elif match := _TRUNCATE.match(text):
            for name in _LISTED_NAME.findall(match[1]):
                self.tables.empty(self._name(name))
        elif match := _LOAD.match(text) or _COPY.match(text):
            self._copy(match)
        elif match := _USE.match(text):
            self._use(match)
        elif match := _CONDITION.match(text):
            tested = self._follow(f"SELECT 1 WHERE {match[1]}").row_origins
            self.tables.conditions = tuple(dict.fromkeys((*(self.tables.conditions or ()), *tested)))
        elif text.upper().startswith("DECLARE ") or (
            (match := _ASSIGNMENT.match(text)) and self._values.is_variable(match[1])
        ):
            self._variables(text)
        elif not _HARMLESS.match(text):
            self._computing(text)

    def _variables(self, text: str) -> None:
        verb, _, rest = text.partition(" ")
        for entry in bracketed(f"({rest})")[0]:
            if verb.upper() == "DECLARE" and (match := _DECLARED.match(entry)):
                self._values.assign(match[1], self._follow(f"SELECT {match[2] or 'NULL'}"))
            elif match := _ASSIGNMENT.match(f"SET {entry}"):
                earlier = f"{match[1]} {match[2]}" if match[2].strip(":") else ""
                rows = self._follow(f"SELECT {earlier}{match[3]}")
                self._values.assign(match[1], rows, keep=self.tables.conditions is not None)

    def _opaque(self) -> None:
        cause = "it runs code that is not followed, such as a procedure or dynamic SQL"
        self._warn("OPAQUE_SQL", f"{cause}, so what that reads and writes is missing")

    def _computing(self, text: str) -> None:
        for pattern, replacement in _RESPELLINGS:
            text = pattern.sub(replacement, text)
        tree = self._parse(text)
        if isinstance(tree, exp.Func | exp.Dot):
            self._opaque()
            return
        into = tree.find(exp.Into) if isinstance(tree, exp.Query) else None
        if into:
            into.pop()
        variables = self._values.assigned_by(tree, into)
        is_bare = isinstance(tree, exp.Query) and not (into or variables or tree.find(exp.CTE))
        if is_bare and any(not _HARMLESS_CALL.fullmatch(one.name) for one in tree.find_all(exp.Anonymous)):
            # Nobody gets its result, so it is there for what the function does.
            self._opaque()
            if not tree.find(exp.Column):
                return
        rows = self._changes().follow(tree)
        for variable, one in zip(variables, rows.fields, strict=False):
            self._values.assign(variable, replace(rows, fields=(one,)), keep=True)
        if into and not variables:
            if self._dialect not in ("tsql", "postgres", "redshift", None):
                raise UnreadableSqlError("it selects into variables")
            self._fill_new(TableName.of(into.this), rows, temporary=bool(into.args.get("temporary")))

    def _fill_new(self, name: TableName, rows: Rows, *, temporary: bool) -> None:
        self.tables.create(
            name, [one.name for one in rows.fields] if rows.whole else None, temporary=temporary
        )
        self.tables.write(name, rows)

    def _create(self, match: re.Match[str]) -> None:
        name, rest = self._name(match["name"]), match["rest"].strip()
        temporary = bool(_pattern("TEMP|VOLATILE").search(match["how"]))
        # Such a table is defined once, and other scripts use it.
        temporary &= not (self._dialect in ("oracle", "teradata") and "GLOBAL" in match["how"].upper())
        entries, rest = ([], rest) if _AS_QUERY.match(rest) else bracketed(rest)
        entries = [one for one in entries if one and not _NO_COLUMN.match(one)]
        columns = [self._column(one) for one in entries]
        like = _pattern(rf"(LIKE|(?:\w+ )?CLONE) ({NAME})").match(entries[0] if entries else rest)
        if like and like[1].upper() != "LIKE":
            self._fill_new(name, self._follow(f"SELECT * FROM {like[2]}"), temporary=temporary)
        elif query := _AS_QUERY.search(rest):
            text = _pattern(r"^TABLE ").sub("SELECT * FROM ", rest[query.end() :])
            ending = _AFTER_A_QUERY.search(text)
            rows = self._follow(text[: ending.start()] if ending else text)
            if (columns and self._dialect != "mysql") or (
                columns and "VIEW" in match[0][: match.start("name")].upper()
            ):
                self.tables.create(name, None, temporary=temporary)
                columns += [one.name for one in rows.fields[len(columns) :]]
                rows = self._changes().placed(name, columns, rows)
            if ending and ending[1] and "MATERIALIZED" not in match["how"].upper():
                self.tables.create(
                    name, [one.name for one in rows.fields] if rows.whole else None, temporary=temporary
                )
            else:
                self._fill_new(name, rows, temporary=temporary)
        elif _pattern(r"AS\b").match(rest):
            raise UnreadableSqlError("what follows AS is not a query")
        elif like:
            model = self.tables.rows(self._name(like[2]))
            known = [*(one.name for one in model.fields), *columns[1:]] if model.whole else None
            table = self.tables.create(name, known, temporary=temporary)
            table.rows = Rows() if known else opaque_rows()
        else:
            is_whole = columns and not _pattern(r"\bINHERITS\b|PARTITIONED BY").search(rest)
            table = self.tables.create(name, columns if is_whole else None, temporary=temporary)
            generated = _pattern(r"\bIDENTITY\b|\bAS\b" if self._dialect == "tsql" else r"\bAS ?\(")
            table.generated = [
                one for one, entry in zip(columns, entries, strict=True) if generated.search(entry)
            ]
            if any(_pattern(r"\bAS\b(?! IDENTITY)").search(entry) for entry in entries):
                self._warn("SQL_NOT_UNDERSTOOD", f"the computed columns of {name} are not followed")

    def _column(self, definition: str) -> str:
        match = re.match(NAME, definition)
        return match[0].strip('"`[]') if match else ""

    def _alter(self, name: TableName, actions: str) -> None:
        if _pattern(r"(?:SWITCH|EXCHANGE|ATTACH|APPEND|UPDATE|DELETE|REPLACE|MOVE PARTITION)\b").match(
            actions
        ):
            raise UnreadableSqlError("it moves data with ALTER TABLE")
        table = self.tables.get(name)
        for action in bracketed(f"({actions})")[0]:
            match = _pattern(r"(ADD|DROP|RENAME|CHANGE) (?:COLUMN )?(?:IF (?:NOT )?EXISTS )?(.*)").match(
                action
            )
            is_tsql_column = self._dialect == "tsql" and actions.upper().startswith("ADD ")
            verb, rest = (match[1].upper(), match[2]) if match else ("ADD" * is_tsql_column, action)
            moves = _pattern(r" (?:FIRST|AFTER \S+)$").search(action)
            if not (verb or moves) or _NO_COLUMN.match(rest):
                continue
            column = self._column(rest)
            if table.columns is not None and column and verb in ("ADD", "DROP") and not moves:
                others = [one for one in table.columns if one.lower() != column.lower()]
                if verb == "DROP" or others == table.columns:
                    table.columns = others + [column] * (verb == "ADD")
            elif verb != "DROP":
                if verb in ("RENAME", "CHANGE"):
                    self._warn("SQL_NOT_UNDERSTOOD", f"a column of {name} is renamed, which is not followed")
                table.columns = None
                table.rows = replace(table.rows, unlisted=table.rows.unlisted or opaque_rows().unlisted)

    def _use(self, match: re.Match[str]) -> None:
        listed = self._text.restored(match["to"]).replace("'", "").split(",")
        first, *others = [one.strip() for one in listed if "$user" not in one]
        name, level = self._name(first), (match["level"] or "").strip().upper()
        if {one.lower() for one in others} - {"public", "pg_catalog", "pg_temp"}:
            self._warn("SQL_NOT_UNDERSTOOD", f"of the schemas on the search path, only {name} is tried")
        is_database = self._dialect in ("tsql", "snowflake") and not (match["path"] or name.schema)
        if level == "CATALOG" or (is_database and level != "SCHEMA"):
            self.tables.default = TableName("", "dbo" if self._dialect == "tsql" else "public", name.name)
        else:
            schema = "" if first.upper() == "DEFAULT" else name.name
            self.tables.default = TableName("", schema, name.schema or self.tables.default.database)

    def _copy(self, match: re.Match[str]) -> None:
        entries, rest = bracketed(match["rest"])
        if match.re is _LOAD:
            entries, rest = bracketed("".join(match["rest"].partition("(")[1:]))
            if rest or _pattern(r"\b(?:SET(?<!CHARACTER SET)|PARTITION)\b").search(match["rest"]):
                self._warn("SQL_NOT_UNDERSTOOD", "the SET or PARTITION of a LOAD DATA is not followed")
                entries = [] if "PARTITION" in match["rest"].upper() else entries
            rest = f"FROM {match['file']}"
        place = _pattern(r"(FROM|TO) (?:LOCAL )?N?('\d+'|@[^ ;]+)").match(rest)
        if place is None or (match["name"] or "").startswith("@"):
            raise UnreadableSqlError("it copies from or to something other than a named file")
        path = place[2] if place[2].startswith("@") else self._string(place[2])
        if place[1].upper() == "TO":
            listed = ", ".join(entries)
            rows = self._follow(f"SELECT {listed or '*'} FROM {match['name']}" if match["name"] else listed)
            self.tables.store(self._datasets.file(path, ()), rows)
            return
        name, columns = self._name(match["name"]), [self._column(one) for one in entries]
        if not columns and (known := self.tables.rows(name)).whole:
            columns = [one.name for one in known.fields]
        file = self._datasets.file(path, columns)
        self.relations[file] = None
        fields = tuple(Field(one, (Origin(file, one),)) for one in columns if not one.startswith("@"))
        self.tables.write(name, Rows(fields) if columns else rows_of([file]))
