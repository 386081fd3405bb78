"""Lineage, gates and slow-load alerts in Apache Airflow for Apache Hop's pipelines and models."""

from hop_lineage_provider.provider_info import describe_provider

__all__ = ["__version__", "get_provider_info"]
__version__ = "0.1.0"


def get_provider_info() -> dict[str, object]:
    """Airflow's entry point."""
    return describe_provider(__version__)
