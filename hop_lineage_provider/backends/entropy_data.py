"""Entropy Data: it keeps raw events, each under a data product, and has no graph to ask for."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hop_lineage_provider.backends.config import BackendConfig, Product
from hop_lineage_provider.backends.http import HttpClient, Reply
from hop_lineage_provider.backends.protocol import Delivery, Ownership, Receipt, Replaced, Source, Target
from hop_lineage_provider.backends.seeds import GateCache
from hop_lineage_provider.backends.sending import pruned, send_each
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, Namespaces, NodeKey, dataset_key, job_key
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.event import Event
from hop_lineage_provider.events.facets import PRODUCER, Json, present
from hop_lineage_provider.events.merging import lineage_of, read_event
from hop_lineage_provider.events.reading import NEVER, part, read_job
from hop_lineage_provider.graph.seeds import SeedSearch

_SCHEMA = "https://entropy-data.com/spec/facets/1-0-0/EntropyData{}Facet.json"


class DataProducts:
    """The closest entry of the mapping wins: a table, then a model, then a layer, then the default."""

    def __init__(self, config: BackendConfig, lineage: Lineage) -> None:
        self._lineage = lineage
        self._mapping = {
            _normal(name): Product(data_product_id=one) if isinstance(one, str) else one
            for name, one in config.products.items()
        }
        default = config.model_dump(include=set(Product.model_fields))
        self._default = Product(**default) if config.data_product_id else None

    def of(self, key: NodeKey) -> Product | None:
        """What Hop does not load belongs to a product only if the mapping says so."""
        mapped = (self._mapping[name] for name in self._names(key) if name in self._mapping)
        return next(mapped, self._default if self._lineage.job_of(key) else None)

    def of_event(self, event: Json) -> Product | None:
        return self.of(job_key(event["job"]["namespace"], event["job"]["name"]))

    def attribute_datasets(self, event: Json) -> None:
        for dataset in (*event["inputs"], *event["outputs"]):
            if product := self.of(dataset_key(dataset["namespace"], dataset["name"])):
                dataset["facets"]["entropy_data"] = _facet("Dataset", product.model_dump(by_alias=True))

    def unused(self) -> list[str]:
        keys = (*self._lineage.jobs, *self._lineage.datasets)
        return sorted(self._mapping.keys() - {name for key in keys for name in self._names(key)})

    def _names(self, key: NodeKey) -> list[str]:
        job, layer = self._lineage.job_of(key), self._lineage.layer_of(key)
        tables = [output.key.name for output in job.outputs] if job and key.kind == "job" else [key.name]
        if not (job and job.identity):
            return [*([job.key.name] if job and job.is_pipeline else ()), *tables, layer]
        model, table = f"{layer}/{job.identity.model_name}", job.identity.logical_name
        return [f"{model}/{table}", table, *tables, model, layer]


def link(product: Product) -> Json:
    return present({"dataProductId": product.data_product_id, "outputPortId": product.output_port_id})


def run_facet(product: Product) -> Json:
    return _facet("Run", link(product))


def _facet(entity: str, content: Json) -> Json:
    return {"_producer": PRODUCER, "_schemaURL": _SCHEMA.format(entity), **present(content)}


def _normal(name: str) -> str:
    first, slash, rest = name.partition("/")
    return f"{first.upper()}{slash}{rest}" if first.upper() in Layer.__members__ else name


CLOUD = "https://api.entropy-data.com"

_NEXT_PAGE = re.compile(r'rel="?next\b')
_EXPLANATIONS = {
    400: "It found no data product in the request, or could not read the event.",
    401: "The API key is missing or wrong. It must be a key of the organization.",
    422: "It does not know that data product or output port. Create it there first, or mend its id.",
}


class EntropyDataBackend(Source, Target):
    def __init__(self, config: BackendConfig, namespaces: Namespaces, project_key: str | None = None) -> None:
        self._config = config
        usual = {"url": config.url or CLOUD, "api_key_header": config.api_key_header or "x-api-key"}
        self._http = HttpClient(config.model_copy(update=usual), "Entropy Data", r"/api(/v1(/lineage)?)?")
        self._url = self._http.at("api", "v1", "lineage")
        self.where = self._http.where
        self.namespaces = namespaces
        self._cache = GateCache(self._read, SeedSearch(self.where, namespaces, project_key, exact=True))

    def fetch(self, question: Question | None = None) -> Lineage:
        return self._cache.read()

    def fetch_seed(self, project_key: str | None, question: Question) -> Lineage:
        return self._cache.lineage_with(question.seed)

    def deliver(self, delivery: Delivery) -> Receipt:
        """Nothing is skipped as unchanged, since events older than 90 days are dropped."""
        if not (self._config.data_product_id or self._config.products):
            raise ServiceError(
                "NO_DATA_PRODUCT",
                f"{self.where} needs a data product for every event, and {self._config.name} names none.",
            )
        events = delivery.events if delivery.lineage else list(delivery.events)
        lineage = delivery.lineage or Lineage(filter(None, map(read_job, events)))
        products = DataProducts(self._config, lineage)

        def post(event: Json, retry: bool) -> None:
            product = products.of_event(event)
            if product is None:
                raise ServiceError(
                    "NO_DATA_PRODUCT", "The mapping gives it no data product, nor is there a default."
                )
            products.attribute_datasets(event)
            if self._config.link_by == "facet":
                event["run"]["facets"]["entropy_data"] = run_facet(product)
            query = link(product) if self._config.link_by == "query" else {}
            if not delivery.dry_run:
                reply = self._http.request("POST", self._url, query, event, retry=retry)
                self._accepted(reply, f"It was sent for {' / '.join(link(product).values())}.")

        # A mapping that lists only models is no mistake, so it must not fail the export.
        unmapped = {
            key: None for key, job in lineage.jobs.items() if job.is_pipeline and not products.of(key)
        }
        mapped = (
            one for one in events if job_key(one["job"]["namespace"], one["job"]["name"]) not in unmapped
        )
        receipt = send_each(self.where, mapped, post)
        if unmapped:
            message = (
                f"The products of {self._config.name} give no data product to "
                f"{some_of(key.name for key in unmapped)}, which are not sent. Map PIPELINE to one."
            )
            receipt = replace(receipt, warnings=(LineageWarning("NO_DATA_PRODUCT", message),))
        if delivery.replaces and (unused := products.unused()):
            message = f"No exported table matches {some_of(unused)} in the products of {self._config.name}."
            receipt = replace(
                receipt, warnings=(*receipt.warnings, LineageWarning("UNUSED_MAPPING", message))
            )
        if not delivery.prune:
            # Looking for old jobs means reading every event of 90 days.
            return receipt
        return pruned(
            receipt,
            delivery,
            lambda: sorted(self._jobs_of(delivery.replaces) - lineage.jobs.keys()),
            lambda job: self.delete(job_namespace=job.namespace, job_name=job.name),
        )

    def delete(
        self, *, run_id: str | None = None, job_namespace: str | None = None, job_name: str | None = None
    ) -> int:
        given = {"runId": run_id, "jobNamespace": job_namespace, "jobName": job_name}
        query = {name: value for name, value in given.items() if value is not None}
        # With no filter, or an empty one, the server deletes every event of the organization.
        if list(query) not in (["runId"], ["jobNamespace", "jobName"]) or not all(
            map(str.strip, query.values())
        ):
            raise InputError("FILTER_NEEDED", "Name either one run, or one job by its namespace and name.")
        reply = self._accepted(self._http.request("DELETE", self._url, query))
        return int(part(reply.json()).get("deletedCount") or 0)

    def test(self) -> str:
        events, more = self._page({}, 0)
        return f"The key is accepted. It holds {'more than ' if more else ''}{len(events)} events."

    def _read(self) -> Lineage:
        exported: dict[NodeKey, Event] = {}
        others: list[Event] = []
        for one in filter(None, map(read_event, self._events({}))):
            if one.batch:
                # Every export of the last 90 days is there, too many to keep.
                key = one.job.key
                exported[key] = max(one, exported.get(key, one), key=lambda it: it.job.exported_at or NEVER)
            else:
                others.append(one)
        return lineage_of([*exported.values(), *others], self.where, one_per_job=True)

    def _jobs_of(self, replaces: Replaced | None) -> set[NodeKey]:
        """Deleting takes all of a job's events, so one that another export or producer shares is left."""
        owners: dict[NodeKey, set[Ownership | None]] = {}
        for event in self._events({"jobNamespace": replaces.job_namespace}) if replaces else ():
            if job := read_job(event):
                owners.setdefault(job.key, set()).add(Ownership.of(event))
        return {key for key, found in owners.items() if replaces and all(map(replaces.covers, found))}

    def _events(self, query: Json) -> Iterator[object]:
        number, previous = 0, None
        while True:
            events, more = self._page(query, number)
            if events and events == previous:
                raise self._http.unexpected("it sends the same page again and again")
            yield from events
            if not (events and more):
                return
            number, previous = number + 1, events

    def _page(self, query: Json, number: int) -> tuple[list[object], bool]:
        """The link itself is not followed, as it could lead the key to another host."""
        reply = self._accepted(self._http.request("GET", self._url, {**query, "p": number}))
        events = reply.json()
        if not isinstance(events, list):
            raise self._http.unexpected("it sent no list of events")
        return events, bool(_NEXT_PAGE.search(reply.headers.get("link", "")))

    def _accepted(self, reply: Reply, about: str = "") -> Reply:
        if not reply.ok:
            explanation = _EXPLANATIONS.get(reply.status, "")
            raise self._http.refusal(reply, f"{explanation} {about}" if reply.status == 422 else explanation)
        return reply
