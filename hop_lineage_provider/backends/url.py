"""A bare URL. It is read as a Marquez, and written to as one if it answers like one."""

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.marquez.backend import MarquezBackend
from hop_lineage_provider.backends.marquez.names import storable
from hop_lineage_provider.backends.protocol import Delivery, Receipt, Source, Target
from hop_lineage_provider.backends.receiver import ReceiverBackend, receiver_namespaces
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.redaction import safe_url


class UrlBackend(Source, Target):
    def __init__(self, config: BackendConfig, namespaces: Namespaces, project_key: str | None) -> None:
        self._marquez = MarquezBackend(config, namespaces, project_key)
        self._config = config
        self.where = safe_url(config.url)
        self.namespaces = receiver_namespaces(config, namespaces)

    def fetch(self, question: Question | None = None) -> Lineage:
        return self._marquez.fetch(question)

    def fetch_seed(self, project_key: str | None, question: Question) -> Lineage:
        return self._marquez.fetch_seed(project_key, question)

    def deliver(self, delivery: Delivery) -> Receipt:
        return self._behind_it().deliver(delivery)

    def test(self) -> str:
        return self._behind_it().test()

    def _behind_it(self) -> Target:
        is_marquez = self._marquez.rest.answers()
        if is_marquez:
            return self._marquez
        if is_marquez is None and "/api/v1/lineage" in self._config.url:
            # It may be a Marquez that is just starting, and one bad name would break that for good.
            return ReceiverBackend(self._config, self.namespaces, lambda event: storable(event)[0])
        return ReceiverBackend(self._config, self.namespaces)
