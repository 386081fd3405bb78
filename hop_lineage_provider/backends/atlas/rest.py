"""The requests that we make of Atlas. It uses 404 for bad writes too, so its error codes decide."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.http import HttpClient, HttpError, Reply
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import items, part, text

Way = Literal["INPUT", "OUTPUT"]

_UNKNOWN_TYPE = frozenset({"ATLAS-400-00-014", "ATLAS-404-00-001", "ATLAS-400-00-01A"})
_UNKNOWN_ENTITY = _UNKNOWN_TYPE | {"ATLAS-404-00-005", "ATLAS-404-00-009", "ATLAS-404-00-011"}
_PAGE = 500
#: The guid of an entity that the user may not read. Its attributes are gone too.
HIDDEN = "-1"
_MAX_HITS = 1_000_000


class AtlasRest:
    def __init__(self, config: BackendConfig) -> None:
        self._http = HttpClient(config, "Atlas", r"/api/atlas(/v2)?")
        self.where = self._http.where
        self._types: dict[str, Json | None] = {}

    def type_named(self, name: str) -> Json | None:
        if not self._types.get(name):
            reply = self._request("GET", "types", "typedef", "name", name)
            self._types[name] = self._content(reply, "name", _UNKNOWN_TYPE)
        return self._types[name]

    def ancestry(self, name: str) -> set[str]:
        """The type and all of its supertypes."""
        found, pending = set(), [name]
        while pending:
            found.add(one := pending.pop())
            pending += set(items(self.type_named(one), "superTypes")) - found
        return found

    def create_types(self, definitions: Iterable[Json]) -> None:
        for definition in definitions:
            if self.type_named(definition["name"]) is None:
                reply = self._request("POST", "types", "typedefs", body={"entityDefs": [definition]})
                # 409: another export has just made it.
                if not reply.ok and reply.status != 409:
                    raise self._refusal(
                        reply, f"The first export must be allowed to create the type {definition['name']}."
                    )

    def save(self, entities: Sequence[Json], retry: bool) -> None:
        numbered = [{**entity, "guid": f"-{number}"} for number, entity in enumerate(entities, 1)]
        reply = self._request("POST", "entity", "bulk", body={"entities": numbered}, retry=retry)
        if not reply.ok:
            raise self._refusal(reply)
        if not isinstance(reply.json(), dict):
            raise self._http.unexpected("it sent no JSON")

    def delete(self, guid: str) -> None:
        reply = self._request("DELETE", "entity", "guid", guid)
        if not reply.ok:
            raise self._refusal(reply)

    def search(
        self, type_name: str, equal: tuple[str, str] | None = None, more: Sequence[str] = ()
    ) -> Iterator[Json]:
        """The active entities of a type and its subtypes, with `more` attributes than the usual few.

        Those that the user may not read are among them, as `HIDDEN`.
        """
        body: Json = {"typeName": type_name, "excludeDeletedEntities": True, "attributes": list(more)}
        body |= {"limit": _PAGE, "offset": 0, "sortBy": "qualifiedName"}
        if equal:
            body["entityFilters"] = {"attributeName": equal[0], "operator": "eq", "attributeValue": equal[1]}
        seen: set[str | None] = set()
        previous = None
        # A short page is not the last: above `atlas.search.maxlimit`, Atlas uses a limit of its own.
        while body["offset"] < _MAX_HITS:
            reply = self._request("POST", "search", "basic", body=body)
            page = items(self._content(reply, None, _UNKNOWN_TYPE), "entities")
            guids = {text(one, "guid") for one in page} - {HIDDEN}
            if not page:
                return
            if guids and page == previous:
                break
            yield from (one for one in page if text(one, "guid") not in seen)
            seen |= guids
            body["offset"], previous = body["offset"] + len(page), page
        raise self._http.unexpected("its search results do not end")

    def entity(self, type_name: str, qualified_name: str) -> Json | None:
        query = {"attr:qualifiedName": qualified_name, "ignoreRelationships": "true"}
        reply = self._request("GET", "entity", "uniqueAttribute", "type", type_name, query=query)
        return part(self._content(reply, "entity", _UNKNOWN_ENTITY), "entity") or None

    def lineage(self, guid: str, way: Way, depth: int) -> Json:
        """Depth 0 is unlimited."""
        reply = self._request("GET", "lineage", guid, query={"direction": way, "depth": depth})
        return self._content(reply, "baseEntityGuid", _UNKNOWN_ENTITY) or {}

    def _request(self, method: str, *path: str, **options: Any) -> Reply:
        return self._http.request(method, self._http.at("api", "atlas", "v2", *path), **options)

    def _content(self, reply: Reply, holding: str | None, absent: frozenset[str]) -> Json | None:
        found = reply.json()
        if not reply.ok and text(found, "errorCode") in absent:
            return None
        if not reply.ok:
            raise self._refusal(reply)
        if not isinstance(found, dict) or (holding and holding not in found):
            raise self._http.unexpected("it is not Atlas's JSON")
        return found

    def _refusal(self, reply: Reply, explanation: str = "") -> HttpError:
        code = text(reply.json(), "errorCode")
        passive = "A passive node answers so; use the active one." if reply.status == 503 else ""
        error = self._http.refusal(
            reply, " ".join(filter(None, (explanation, passive, code and f"({code})")))
        )
        if code and reply.status == 404:
            # It is about one entity, and says nothing against the URL.
            error.status = 400
        return error
