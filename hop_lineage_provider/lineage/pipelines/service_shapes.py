"""The shapes of the transforms that read or write a service, and how its datasets are named."""

import re
from dataclasses import dataclass, replace

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.lineage.databases import as_uri
from hop_lineage_provider.lineage.pipelines.context import Transform, appended, decided_by
from hop_lineage_provider.lineage.pipelines.shapes import Shape, stated_type
from hop_lineage_provider.lineage.pipelines.storing import (
    Columns,
    checked,
    column_of,
    facts,
    is_on,
    named_by_field,
    option,
    reading,
    shown_path,
    store,
    stored_as,
    warn_unnamed,
)
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.rows import Field, Rows, rows_of

_FROM = re.compile(r"\bFROM\s+(\w+)", re.IGNORECASE)
_SUBQUERY = re.compile(r"\([^()]*\)")
FIELD_IN_QUERY = re.compile(r"\?\{([^{}]+)\}")


def service_dataset(transform: Transform, kind: str, namespace: str, name: str) -> Relation:
    checked(transform, f"{namespace}/{name}")
    location = Location(kind, table_name=name, uri=as_uri(f"{namespace}/{name.lstrip('/')}"))
    return transform.context.datasets.other(dataset_key(namespace, name), location)


@dataclass(frozen=True)
class Service:
    """The options that name a service's dataset: `scheme://server` and a name there."""

    scheme: str
    #: The option that holds its server, or its connection's name.
    server: str
    #: The options whose values, joined by dots, are its name.
    name: str
    #: The option that takes the name from a field, and the one that names that field.
    in_field: tuple[str, str] = ("", "")
    #: The name where no option gives one.
    default: str = ""

    def named(self, transform: Transform, name: str) -> Relation:
        server = option(transform.options, self.server).rpartition("://")[2]
        # Of several brokers, the first in order stands for all.
        servers = safe_url(f"{self.scheme}://{server}").partition("://")[2].partition("/")[0].split(",")
        return service_dataset(
            transform, self.scheme.upper(), f"{self.scheme}://{min(map(str.strip, servers))}", name
        )

    def datasets(self, transform: Transform) -> list[Relation]:
        options = transform.options
        if is_on(options, self.in_field[0]):
            names = [named_by_field(transform, "dataset", option(options, self.in_field[1]))]
        elif options.flag("specifyQuery"):
            # Salesforce then ignores its object's option.
            names = _FROM.findall(_SUBQUERY.sub("", options.text("query")))[:1]
        elif self.scheme == "kafka":
            names = [
                name.strip() for text in options.texts(*self.name.split("|")) for name in text.split(",")
            ]
        else:
            names = [
                ".".join(filter(None, (option(options, one) for one in self.name.split()))) or self.default
            ]
        if not any(names):
            warn_unnamed(transform, "dataset")
        return [self.named(transform, name) for name in names if name]


@dataclass(frozen=True)
class Receives:
    """Adds the listed fields of a service's dataset."""

    service: Service
    each: str = "fields/field"
    name: str = "name"
    column: str = "name"
    #: Instead of a list: each column with the option that names its field.
    fixed: str = ""
    #: The option that holds a query, in which `?{name}` stands for a field.
    query: str = ""

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        options, relations = transform.options, self.service.datasets(transform)
        reading(transform, relations)
        if self.fixed:
            pairs = (one.split("=") for one in self.fixed.split())
            listed = [(option(options, name), column, options) for column, name in pairs]
        else:
            listed = [
                (option(one, self.name), option(one, self.column), one) for one in options.each(self.each)
            ]
        fields = [
            Field(
                name, column_of(relations, shown_path(column).removeprefix("$.") or name), stated_type(entry)
            )
            for name, column, entry in listed
            if name
        ]
        asked = transform.origins(FIELD_IN_QUERY.findall(option(options, self.query)), Flow.FILTER)
        if not fields and relations:
            transform.warn("UNKNOWN_COLUMNS", "it lists no fields, so they are known only from the service")
            rows = replace(rows, unlisted=(*rows.unlisted, *rows_of(relations).unlisted))
        return decided_by(appended(rows, fields), asked)


@dataclass(frozen=True)
class Sends:
    """Writes fields to a service's dataset, and passes its input on."""

    service: Service
    columns: Columns = Columns(or_all=False)  # noqa: RUF009
    #: Besides the list: each column with the option that names its field.
    fixed: str = ""
    #: The options that name the fields which pick what is changed.
    keys: str = ""
    #: Whether a `fixed` option that names no field holds a constant.
    constants: bool = False

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        options = transform.options
        pairs = (
            (column, option(options, name)) for column, name in (one.split("=") for one in self.fixed.split())
        )
        fixed = [
            Field(column, expression="a constant")
            if self.constants and not rows.candidates(field)
            else stored_as(transform, column, field)
            for column, field in pairs
            if field
        ]
        written = appended(self.columns.of(transform), fixed)
        keys = [name for path in self.keys.split() for name in options.texts(path)]
        keys += (
            [option(options, self.service.in_field[1])] if is_on(options, self.service.in_field[0]) else []
        )
        keys += FIELD_IN_QUERY.findall(options.text("json_query")) if options.flag("use_json_query") else []
        for relation in self.service.datasets(transform):
            store(transform, relation, written, transform.origins(keys, Flow.FILTER))
        return rows


def all_facts(words: str, tags: str) -> Shape:
    return facts(**dict.fromkeys(tags.split(), words))
