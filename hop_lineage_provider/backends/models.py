"""The project's own model files as a backend."""

from collections.abc import Callable

from hop_lineage_provider.backends.protocol import Delivery, Receipt
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import Question


class ModelsBackend:
    def __init__(
        self,
        derive: Callable[[Namespaces, str | None], Lineage],
        where: str,
        namespaces: Namespaces,
        group: str | None,
        derive_whole: Callable[[Namespaces, str | None], Lineage] | None = None,
    ) -> None:
        """:param derive_whole: Fails on a broken file, where `derive` only warns of it."""
        self._derive_whole = derive_whole or derive
        self.where = where
        self.namespaces = namespaces
        self._derive = derive
        self.group = group

    def fetch(self, question: Question | None = None) -> Lineage:
        return self._derive(self.namespaces, (question.group if question else None) or self.group)

    def fetch_whole(self, question: Question | None = None) -> Lineage:
        return self._derive_whole(self.namespaces, (question.group if question else None) or self.group)

    def deliver(self, delivery: Delivery) -> Receipt:
        raise not_a_target()

    def test(self) -> str:
        return f"{len(self.fetch_whole().jobs)} jobs."


def not_a_target() -> InputError:
    return InputError("NOT_A_TARGET", "The models are a source of lineage; nothing can be exported to them.")
