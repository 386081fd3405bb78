"""Which of Entropy Data's data products a table belongs to."""

from hop_lineage_provider.backends.config import BackendConfig, Product
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, NodeKey, dataset_key, job_key
from hop_lineage_provider.events.facets import PRODUCER, Json, present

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
        tables = [output.key.name for output in job.outputs] if job else [key.name]
        if not (job and job.identity):
            return [*tables, layer]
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
