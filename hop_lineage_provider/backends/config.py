"""How a backend is set up, whether that comes from the project, an Airflow connection or a URL."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop.json_object import JsonObject

Kind = Literal["models", "folder", "marquez", "openlineage", "entropy_data", "atlas", "url"]

DEFAULT_TIMEOUT = 30.0


def _parsed(value: object) -> object:
    """A connection's form has only text fields."""
    return json.loads(value) if isinstance(value, str) else value


class Labels(JsonObject):
    """How Entropy Data should show what the ids name, and where it should link."""

    data_product_name: str | None = None
    data_product_href: str | None = None
    output_port_name: str | None = None
    output_port_href: str | None = None
    data_contract_name: str | None = None
    data_contract_href: str | None = None
    asset_name: str | None = None
    asset_href: str | None = None


class Product(Labels):
    """Where Entropy Data should file a dataset."""

    data_product_id: str
    output_port_id: str | None = None
    data_contract_id: str | None = None
    asset_id: str | None = None


class BackendConfig(Labels):
    name: str
    kind: Kind
    job_namespace: str | None = None
    dataset_namespace: str | None = None
    naming: Literal["hop", "openlineage"] | None = None

    group: str | None = None
    folder: str = Field("", repr=False)

    url: str = Field("", repr=False)
    #: Sent as it is, in `api_key_header`.
    api_key: str = Field("", repr=False)
    api_key_header: str = ""
    #: Sent as `Authorization: Bearer`.
    token: str = Field("", repr=False)
    login: str = Field("", repr=False)
    password: str = Field("", repr=False)
    headers: Annotated[dict[str, str], BeforeValidator(_parsed)] = Field(default_factory=dict, repr=False)
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0, le=86_400)
    retries: int = Field(3, ge=0, le=20)
    verify_tls: bool = True
    ca_file: str = ""
    client_cert_file: str = ""
    client_key_file: str = ""
    proxy: str = Field("", repr=False)

    #: For a receiver. DataHub replaces the columns that it knows with those of an event.
    send_schemas: bool = True

    data_product_id: str | None = None
    output_port_id: str | None = None
    data_contract_id: str | None = None
    asset_id: str | None = None
    link_by: Literal["query", "facet"] = "query"
    #: By `LAYER`, `LAYER/MODEL`, `LAYER/MODEL/TABLE` or a table's name; a product's id alone will do.
    products: Annotated[dict[str, Product | str], BeforeValidator(_parsed)] = Field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problem = error.errors()[0]
            # No cause: it holds the values, secrets among them.
            raise InputError(
                "BAD_BACKEND", f"The backend {values['name']}: {problem['loc'][0]}: {problem['msg']}."
            ) from None
