"""A project of models, pipelines and workflows that are made up at random.

Its names are few, so that its files meet in every way: as readers, writers, namesakes, callers and cycles.
"""

import random

from tests.support.pipelines import action, run, transform, workflow, write_pipeline
from tests.support.projects import SmallProject, business_table, dimension, hub, satellite, write, xml

COLUMNS = ("id", "name", "city", "Email")
FEEDS = ("crm", "shop", "built")
PIPELINES = tuple(f"p{number}.hpl" for number in range(7))
WORKFLOWS = tuple(f"w{number}.hwf" for number in range(3))
MODELS = ("vault.hdv", "more.hdv", "b0.hbv", "b1.hbv", "b2.hbv", "d0.hdm", "d1.hdm")


class RandomProject(SmallProject):
    """`rewrite` makes one file up anew. No file comes or goes, so each edit can be followed by itself."""

    def __init__(self, folder, seed):
        super().__init__(folder)
        self.chance = random.Random(seed)
        #: With many names the files meet seldom, and an edit reaches few of them.
        self.tables = [f"t{number}" for number in range(self.chance.choice([6, 14, 30]))]
        makers = {
            **dict.fromkeys(PIPELINES, self._pipeline),
            **dict.fromkeys(WORKFLOWS, self._workflow),
            **dict.fromkeys(MODELS, self._model),
            **dict.fromkeys(FEEDS[:2], self._record),
            "sub.hpl": self._sub_pipeline,
            "tests/extra.hpl": self._pipeline,
            "query.sql": lambda name: write(self.home / name, self._query()),
            "crm.hsm": self._source_model,
            "Alt": lambda name: self.connection(name, databaseName=self._one("dw", "crm", "alt")),
            "lineage-policy.toml": self._policy,
        }
        kinds = self._one((".hpl", ".hwf"), (".hdv", ".hbv", ".hdm"), (), (), ())
        self._makers = {name: make for name, make in makers.items() if not name.endswith(kinds)}
        for name, make in self._makers.items():
            make(name)
        if ".hdv" not in kinds and self._often(0.3):
            self.group("all", *MODELS[: self._one(5, 7)])
            self.group("other", *MODELS[5:])

    def rewrite(self):
        name = self._one(*self._makers)
        self._makers[name](name)
        return name

    def _one(self, *choices):
        return self.chance.choice(choices)

    def _often(self, share):
        return self.chance.random() < share

    def _columns(self):
        return self.chance.sample(COLUMNS, self.chance.randint(1, 3))

    def _table(self):
        name = self._one(*self.tables, "person", "sat_person")
        return self._one(name, name, name, name, name.upper(), f"public.{name}")

    def _connection(self):
        return self._one("DW", "DW", "DW", "DW", "Alt", "CRM")

    def _query(self, table=None):
        listed = [self._one(one, one, f"upper({one}) AS {one}") for one in self._columns()]
        join = f" JOIN {self._table()} j ON j.id = x.id" if self._often(0.2) else ""
        return (
            f"SELECT {'*' if self._often(0.25) else ', '.join(listed)} FROM {table or self._table()} x{join}"
        )

    def _record(self, name):
        stored = {"table": self._one("person", self._one(*self.tables)), "connection": self._connection()}
        self.feed(name, *self._one(COLUMNS, self._columns()), **stored, tags=self._one([], ["gold"]))

    def _policy(self, name):
        write(self.home / name, self._one("# None.", f'[marks]\npii = ["*.{self._one(*COLUMNS)}"]'))

    def _source_model(self, name):
        fields = {"field": [{"name": one, "patternName": self._one("", "mask")} for one in self._columns()]}
        source = {
            "name": self._one("built", "built", "other"),
            "parentSourceName": "source",
            "fields": fields,
        }
        table = {"name": "source", "tableName": self._one("person", *self.tables[:2]), "databaseName": "CRM"}
        model = {"tables": {"table": table}, "masking-sources": {"masking-source": source}}
        write(self.home / "models" / name, xml("source-model", model))

    def _model(self, file):
        # Mostly a share of the names that is its own, and reading earlier ones, as in a real warehouse.
        own = self.tables[MODELS.index(file) :: len(MODELS)] or self.tables
        names = sorted({self._one(*(self.tables if self._often(0.1) else own)) for _ in range(2)})

        def query(name):
            earlier = self._one("sat_person", "person", *self.tables[: self.tables.index(name)])
            named = f"{{{{ ref('{earlier}') }}}}" if file.endswith(".hbv") and self._often(0.4) else earlier
            return self._query(None if self._often(0.1) else named)

        if file.endswith(".hdv"):
            parent, name = ("hub_person", "sat_person") if file == "vault.hdv" else ("hub_more", names[0])
            feed = self._one(*FEEDS)
            tables = [
                hub(parent, feed=feed),
                satellite(name, parent, *self._columns(), feed=self._one(*FEEDS)),
            ]
        elif file.endswith(".hbv"):
            tables = [business_table(name, query(name)) for name in names]
        else:
            tables = [dimension(name, query(name), "id", *self._columns()) for name in names]
            alias = {"name": self._one("day", "night"), "tableType": "DIMENSION_ALIAS"}
            alias |= {
                "referencedDimensionName": self._one(*self.tables[5::7]),
                "referencedModelFilename": "d0.hdm",
            }
            tables += [alias] if self._often(0.6) else []
        self.model(file, *tables, database=self._one("DW", "DW", "DW", "Alt"))

    def _file(self):
        return f"${{PROJECT_HOME}}/files/{self._one(*self.tables[:3])}.csv"

    def _pipeline(self, file):
        fields = {"field": [{"name": one} for one in self._columns()]}
        query = self._query(self._one(None, None, None, "${FROM}"))
        readers = [
            *[transform("in", "TableInput", connection=self._connection(), sql=query, variables_active=True)]
            * 4,
            transform("in", "TableInput", connection="DW", sql_from_file="${PROJECT_HOME}/query.sql"),
            transform("in", "CSVInput", filename=self._file(), fields=fields),
        ]
        variable = {"field_name": "id", "variable_name": "FROM", "variable_type": "PARENT_WORKFLOW"}
        target = self._one(*[self._one(*self.tables)] * 4, "${TO}")
        writers = [
            *[transform("out", "TableOutput", connection=self._connection(), table=target)] * 6,
            transform("out", "TextFileOutput", file={"name": self._file()}),
            transform("out", "TextFileOutput", file={"name": self._file()}),
            transform("out", "SetVariable", fields={"field": variable}),
            transform("out", "PipelineExecutor", filename=f"${{PROJECT_HOME}}/{self._one(*PIPELINES)}"),
        ]
        between = [transform("sub", "SimpleMapping", filename="${PROJECT_HOME}/sub.hpl")] * self._often(0.15)
        parameters = {"FROM": self._table(), "TO": self._one(*self.tables)}
        write_pipeline(
            self.home / file, self._one(*readers), *between, self._one(*writers), parameters=parameters
        )
        if self._often(0.03):
            write(self.home / file, "<pipeline>")

    def _sub_pipeline(self, file):
        fields = {"field": [{"name": one} for one in self._columns()]}
        log = [transform("log", "TableOutput", connection="DW", table=self._one(*self.tables))] * self._often(
            0.5
        )
        write_pipeline(
            self.home / file,
            transform("in", "MappingInput", fields=fields),
            *log,
            transform("out", "MappingOutput"),
        )

    def _workflow(self, file):
        def one(name):
            passed = {key: self._one(*self.tables) for key in ("FROM", "TO") if self._often(0.3)}
            sql = f"INSERT INTO {self._table()} {self._query()}"
            return self._one(
                *[run(self._one(*PIPELINES, "tests/extra.hpl"), name, **passed)] * 5,
                run(self._one(*WORKFLOWS), name, **passed),
                action(name, "SQL", connection="DW", sql=sql),
                action(name, "DATA_VAULT_UPDATE", dataVaultModelFile="${PROJECT_HOME}/models/vault.hdv"),
                action(name, "UPDATE_RESOURCE_DEFINITION_GROUP", resourceDefinitionGroup="all"),
            )

        workflow(self.home / file, *(one(f"a{number}") for number in range(self.chance.randint(1, 3))))
