"""A bare URL as a source or target."""

from hop_lineage_provider.backends.receiver import ReceiverBackend as UrlBackend

__all__ = ["UrlBackend"]
