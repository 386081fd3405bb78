"""Stand-ins for DataHub's and OpenMetadata's OpenLineage endpoints, after their source code."""


class StandInDataHub:
    PATH = "/openapi/openlineage/api/v1/lineage"

    def __init__(self):
        #: Pairs of datasets, each a platform and a name.
        self.edges = set()
        #: Each dataset's columns. An event's schema replaces them.
        self.columns = {}

    def __call__(self, request):
        if (request.method, request.target) != ("POST", self.PATH):
            return 405, ""
        event = request.json
        engine = event["run"].get("facets", {}).get("processing_engine", {}).get("name")
        if not (engine or event["producer"].startswith("https://")):
            return 500, ""
        inputs, outputs = ([self._dataset(one) for one in event[side]] for side in ("inputs", "outputs"))
        self.edges |= {(source, target) for source in inputs for target in outputs}
        return 200, ""

    def _dataset(self, dataset):
        facets = dataset.get("facets", {})
        key = dataset["namespace"].partition("://")[0], dataset["name"]
        for link in facets.get("symlinks", {}).get("identifiers", ()):
            key = ("hive", link["name"]) if link["type"] == "TABLE" else key
        if "schema" in facets:
            self.columns[key] = [field["name"] for field in facets["schema"]["fields"]]
        return key


class StandInOpenMetadata:
    """
    :param unknown: Tables that are not in its catalogue. Nor is anything that is not named `schema.table`.
    :param older: It then answers 200 whatever it stored, and reads column lineage only from `outputFacets`.
    """

    PATH = "/api/v1/openlineage/lineage"

    def __init__(self, *unknown, older=False):
        self._unknown, self._older = unknown, older
        self.edges = set()
        self.column_edges = set()

    def __call__(self, request):
        if (request.method, request.target) != ("POST", self.PATH):
            return 405, {"code": 405, "message": "HTTP 405 Method Not Allowed"}
        inputs, outputs = request.json["inputs"], request.json["outputs"]
        if request.json["eventType"] != "COMPLETE" or not (inputs and outputs):
            return 200, {"status": "success", "lineageEdgesCreated": 0}
        pairs = [(a, b) for a in inputs for b in outputs if self._knows(a) and self._knows(b)]
        for source, target in pairs:
            self._store(source["name"], target)
        unresolved = [{"name": one["name"]} for one in inputs + outputs if not self._knows(one)]
        reply = {"status": "success", "lineageEdgesCreated": len(pairs)}
        if self._older or not unresolved:
            return 200, reply
        reply |= {"status": "partial_success" if pairs else "failure", "unresolvedDatasets": unresolved}
        return 200 if pairs else 400, reply | {"message": "Some datasets could not be resolved"}

    def _knows(self, dataset):
        name = dataset["name"]
        return "." in name and "/" not in name and name not in self._unknown

    def _store(self, source, target):
        self.edges.add((source, target["name"]))
        facets = ({} if self._older else target["facets"]) | target.get("outputFacets", {})
        self.column_edges |= {
            (f"{source}.{one['field']}", f"{target['name']}.{column}")
            for column, field in facets.get("columnLineage", {}).get("fields", {}).items()
            for one in field["inputFields"]
            if one["name"] == source
        }
