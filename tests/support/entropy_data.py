"""A stand-in for Entropy Data's lineage API, after its published contract. It has never met the real one."""

KEY = "ed_live_made-up-key"
_PAGE = 25


class StandInEntropyData:
    """:param products: Each data product's output ports, by its id."""

    def __init__(self, **products):
        self.products = products or {"warehouse": ["tables"]}
        #: Pairs of a data product and an event.
        self.stored = []

    def __call__(self, request):
        if KEY not in (request.headers.get("x-api-key"), request.headers.get("authorization", "")[7:]):
            return 401, "<html><body><h1>Unauthorized</h1></body></html>"
        if request.path != ["api", "v1", "lineage"]:
            return 404, {"title": "Not Found"}
        return getattr(self, f"_{request.method.lower()}")(request, request.query)

    def _post(self, request, query):
        link = {**request.json["run"].get("facets", {}).get("entropy_data", {}), **query}
        product, port = link.get("dataProductId"), link.get("outputPortId")
        if not product:
            return 400, {"detail": "dataProductId is required"}
        if product not in self.products or (port and port not in self.products[product]):
            return 422, {"message": f"Unknown data product or output port {product}"}
        self.stored.append((product, request.json))
        return 200, ""

    def _get(self, request, query):
        found, page = [event for _, event in self._matching(query)], int(query.get("p", 0))
        more = len(found) > (page + 1) * _PAGE
        link = {"link": f'</api/v1/lineage?p={page + 1}>; rel="next"'} if more else {}
        return 200, found[page * _PAGE :][:_PAGE], link

    def _delete(self, request, query):
        """With no filter, everything goes."""
        doomed = self._matching(query)
        self.stored = [one for one in self.stored if one not in doomed]
        return 200, {"deletedCount": len(doomed)}

    def _matching(self, query):
        def values(product, event):
            job = event["job"]
            ids = {"dataProductId": product, "runId": event["run"]["runId"], "eventType": event["eventType"]}
            return {**ids, "jobNamespace": job["namespace"], "jobName": job["name"]}

        return [
            one for one in self.stored if all(query.get(k, v) in (v, "") for k, v in values(*one).items())
        ]
