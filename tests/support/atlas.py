"""A stand-in for Apache Atlas's v2 REST API, after its published contract. It has never met the real one."""

import base64
import uuid

USER, PASSWORD = "lineage", "made-up/p@ss"

_BUILT_IN = {
    "Referenceable": [],
    "Asset": ["Referenceable"],
    "DataSet": ["Asset"],
    "Process": ["Asset"],
    "fs_path": ["DataSet"],
    "hdfs_path": ["fs_path"],
    "hive_table": ["DataSet"],
    "hive_process": ["Process"],
    "spark_process": ["Process"],
}
_USUAL = ("qualifiedName", "name", "description")


def _error(code, message):
    return int(code[:3]), {"errorCode": f"ATLAS-{code}", "errorMessage": message}


class StandInAtlas:
    def __init__(self):
        self.types = {name: {"name": name, "superTypes": above} for name, above in _BUILT_IN.items()}
        self.entities = {}
        self.max_relations = 9000
        #: Qualified names that it will not store.
        self.refuses = set()
        #: Qualified names that the user may not read.
        self.hides = set()
        #: `atlas.search.maxlimit`, and the limit that is used instead of a greater one.
        self.max_limit, self.default_limit = 10_000, 100

    def add(self, type_name, qualified_name, name=None, inputs=(), outputs=(), status="ACTIVE"):
        """As another tool would. Gives the guid."""
        guid = str(uuid.uuid4())
        attributes = {"qualifiedName": qualified_name, "name": name or qualified_name}
        header = {"guid": guid, "typeName": type_name, "status": status, "attributes": attributes}
        self.entities[guid] = {**header, "inputs": list(inputs), "outputs": list(outputs)}
        return guid

    def active(self, type_name):
        return [
            one
            for one in self.entities.values()
            if one["status"] == "ACTIVE" and self._is_a(one["typeName"], type_name)
        ]

    def __call__(self, request):
        if (
            request.headers.get("authorization")
            != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        ):
            return 401, ""
        match request.method, request.path[3:] if request.path[:3] == ["api", "atlas", "v2"] else []:
            case "GET", ["types", "typedef", "name", name]:
                return (
                    (200, self.types[name])
                    if name in self.types
                    else _error("404-00-001", f"{name} was invalid")
                )
            case "POST", ["types", "typedefs"]:
                return self._create_types(request.json["entityDefs"])
            case "POST", ["entity", "bulk"]:
                return self._bulk(request.json["entities"])
            case "POST", ["search", "basic"]:
                return self._search(request.json)
            case "GET", ["entity", "uniqueAttribute", "type", name]:
                found = self._find(name, request.query["attr:qualifiedName"])
                return (200, {"entity": _header(found)}) if found else _error("404-00-009", "does not exist")
            case _, ["lineage", guid] | ["entity", "guid", guid] if guid not in self.entities:
                return _error("404-00-005", f"Given instance guid {guid} is invalid/not found")
            case "DELETE", ["entity", "guid", guid]:
                self.entities[guid]["status"] = "DELETED"
                return 200, {}
            case "GET", ["lineage", guid]:
                return self._lineage(
                    guid, request.query.get("direction", "BOTH"), int(request.query.get("depth", 3))
                )
        return 404, "<html>Not Found</html>"

    def _create_types(self, definitions):
        if any(one["name"] in self.types for one in definitions):
            return _error("409-00-001", "Given type already exists")
        self.types |= {one["name"]: one for one in definitions}
        return 200, {"entityDefs": definitions}

    def _bulk(self, entities):
        """All or nothing. A placeholder means something only in its own request."""
        staged = {}
        for entity in entities:
            kind, name = entity["typeName"], entity["attributes"].get("qualifiedName")
            if kind not in self.types:
                return _error("400-00-014", f"Type ENTITY with name {kind} does not exist")
            defined = {*_USUAL, *(one["name"] for one in self.types[kind].get("attributeDefs", ()))}
            if (
                not entity["guid"].startswith("-")
                or name in self.refuses
                or entity["attributes"].keys() - defined
            ):
                return _error("404-00-007", f"Invalid instance creation/updation parameters passed : {name}")
            old = self._find(kind, name) or {
                "guid": str(uuid.uuid4()),
                "attributes": {},
                "inputs": [],
                "outputs": [],
            }
            # What is left out stays, and null removes.
            attributes = {
                k: v for k, v in (old["attributes"] | entity["attributes"]).items() if v is not None
            }
            staged[entity["guid"]] = {**old, "typeName": kind, "status": "ACTIVE", "attributes": attributes}
        for entity in entities:
            for side, references in entity.get("relationshipAttributes", {}).items():
                ends = [self._referenced(one, staged) for one in references]
                if None in ends:
                    return _error(
                        "404-00-00A", f"Referenced entity {references[ends.index(None)]} is not found"
                    )
                staged[entity["guid"]][side] = [one["guid"] for one in ends]
        self.entities |= {one["guid"]: one for one in staged.values()}
        return 200, {"guidAssignments": {placeholder: one["guid"] for placeholder, one in staged.items()}}

    def _referenced(self, reference, staged):
        if "guid" in reference:
            return staged.get(reference["guid"]) or self.entities.get(reference["guid"])
        return self._find(reference["typeName"], reference["uniqueAttributes"]["qualifiedName"])

    def _search(self, body):
        if body["typeName"] not in self.types:
            return _error("400-00-014", f"Type ENTITY with name {body['typeName']} does not exist")
        found, wanted = self.active(body["typeName"]), body.get("entityFilters")
        if wanted:
            found = [
                one
                for one in found
                if one["attributes"].get(wanted["attributeName"]) == wanted["attributeValue"]
            ]
        limit = body["limit"] if 0 < body.get("limit", 0) <= self.max_limit else self.default_limit
        page = found[body.get("offset", 0) :][:limit]
        entities = (
            {"entities": [self._shown(one, body.get("attributes", ())) for one in page]} if page else {}
        )
        return 200, {"approximateCount": len(found), **entities}

    def _lineage(self, start, direction, depth):
        relations = {}
        for near, far in {"INPUT": [("outputs", "inputs")], "OUTPUT": [("inputs", "outputs")]}.get(
            direction, [("outputs", "inputs"), ("inputs", "outputs")]
        ):
            for process, end, side in self._walk(start, near, far, depth or len(self.entities)):
                relations[(end, process) if side == "inputs" else (process, end)] = None
        kept = list(relations)[: self.max_relations]
        return 200, {
            "baseEntityGuid": start,
            "lineageDirection": direction,
            "lineageDepth": depth,
            "guidEntityMap": {guid: self._shown(self.entities[guid]) for pair in kept for guid in pair},
            "relations": [{"fromEntityId": a, "toEntityId": b, "relationshipId": f"{a}{b}"} for a, b in kept],
        }

    def _walk(self, start, near, far, depth):
        """Deleted entities are walked like any other. A process with nothing on its far side is not."""
        level, seen = {start}, {start}
        if self._is_a(self.entities[start]["typeName"], "Process"):
            level, depth = set(self.entities[start][far]), depth - 1
            yield from ((start, end, far) for end in level)
        while level and depth > 0:
            crossed = [one for one in self.entities.values() if one[far] and level.intersection(one[near])]
            for process in crossed:
                yield from ((process["guid"], end, near) for end in level.intersection(process[near]))
                yield from ((process["guid"], end, far) for end in process[far])
            level, depth = {end for process in crossed for end in process[far]} - seen, depth - 1
            seen |= level

    def _shown(self, entity, more=()):
        if entity["attributes"]["qualifiedName"] in self.hides:
            return {
                "guid": "-1",
                "typeName": entity["typeName"],
                "status": entity["status"],
                "attributes": {},
            }
        return _header(entity, more)

    def _find(self, type_name, qualified_name):
        named = (
            one for one in self.entities.values() if one["attributes"]["qualifiedName"] == qualified_name
        )
        return next(
            (one for one in named if one["status"] == "ACTIVE" and one["typeName"] == type_name), None
        )

    def _is_a(self, name, ancestor):
        return name == ancestor or any(self._is_a(one, ancestor) for one in self.types[name]["superTypes"])


def _header(entity, more=()):
    attributes = {name: value for name, value in entity["attributes"].items() if name in (*_USUAL, *more)}
    kept = {name: entity[name] for name in ("guid", "typeName", "status")}
    return {**kept, "displayText": attributes["name"], "attributes": attributes}
