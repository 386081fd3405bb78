"""The page and its JSON routes, as an application that a host mounts."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from typing import Annotated
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread
from cachetools import LRUCache
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from hop_lineage_provider.core.errors import SeedNotFoundError, as_product_error
from hop_lineage_provider.core.files import well_formed
from hop_lineage_provider.core.view import View
from hop_lineage_provider.render.view_html import SHELL, page_file
from hop_lineage_provider.render.view_page import Json
from hop_lineage_provider.web import graph_routes, listing_routes
from hop_lineage_provider.web.host import Caller, Host
from hop_lineage_provider.web.problems import NotFoundError, problem_of, status_of
from hop_lineage_provider.web.visit import Asked, Parameters, Visit

API_ROUTES: dict[str, Callable[[Visit], Json]] = {
    "views": listing_routes.views,
    "seeds": listing_routes.seeds,
    "tables": listing_routes.tables,
    "search": listing_routes.search,
    "wave": listing_routes.wave,
    "graph": graph_routes.graph,
    "node/actions": graph_routes.actions,
    "node/definition": graph_routes.definition,
    "node/impact": graph_routes.impact,
    "node/pipelines": graph_routes.pipelines,
    "node/runs": graph_routes.runs,
    "node/steps": graph_routes.steps,
    "node/tasks": graph_routes.tasks,
    "node/rows": graph_routes.rows,
}
PAGE_FILES = {
    "page.js": "text/javascript",
    "page.css": "text/css",
    "icon.svg": "image/svg+xml",
    "icon-dark.svg": "image/svg+xml",
}

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
}
_THREADS, _THREADS_FOR_ALIKE = 32, 4
_VIEWS_KEPT = 16


def create_app(host: Host, logged_in_caller: Callable[..., Awaitable[Caller]]) -> FastAPI:
    """:param logged_in_caller: A FastAPI dependency that refuses a request without a login."""
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(logged_in_caller)])
    # Threads of our own: a slow backend must not use up those that Airflow's routes run in.
    threads = CapacityLimiter(_THREADS)
    # Nor must one view, which everybody reloads while its backend hangs, use up ours.
    queues: WeakValueDictionary[tuple[str | None, ...], asyncio.Semaphore] = WeakValueDictionary()
    drawn: LRUCache[Asked, View] = LRUCache(_VIEWS_KEPT)

    def answer(request: Request, caller: Caller, route: Callable[[Visit], Json]) -> Response:
        visit = None
        try:
            visit = Visit(host, caller, Parameters.parse(request.query_params.multi_items()), drawn)
            visit.admit()
            content, status = _as_json(route(visit)), 200
        except Exception as raised:
            error = as_product_error(raised)
            may_explore = isinstance(error, SeedNotFoundError) and visit is not None and visit.may_explore
            content, status = (
                _as_json({"error": problem_of(error, may_explore=may_explore)}),
                status_of(error),
            )
        return Response(content, status, _HEADERS, "application/json")

    @app.get("/api/{name:path}")
    async def api(
        name: str, request: Request, caller: Annotated[Caller, Depends(logged_in_caller)]
    ) -> Response:
        alike = (name, *map(request.query_params.get, ("project", "view", "source")))
        async with queues.setdefault(alike, asyncio.Semaphore(_THREADS_FOR_ALIKE)):
            if await request.is_disconnected():
                return Response(status_code=408)
            route = API_ROUTES.get(name, _no_route)
            return await to_thread.run_sync(answer, request, caller, route, limiter=threads)

    @app.get("/ui/")
    async def page(request: Request, caller: Annotated[Caller, Depends(logged_in_caller)]) -> Response:
        # The shell holds no data. Sent with a refusal too, it asks the API, and explains the answer.
        admission = await to_thread.run_sync(answer, request, caller, lambda _: {}, limiter=threads)
        return HTMLResponse(SHELL, admission.status_code, _HEADERS)

    @app.get("/{path:path}")
    async def other(path: str, request: Request) -> Response:
        name = path.removeprefix("ui/")
        if path in ("", "ui"):
            return RedirectResponse("ui/" + (f"?{request.url.query}" if request.url.query else ""))
        if name not in PAGE_FILES:
            return Response("Not found", 404, _HEADERS, "text/plain")
        content = page_file(name).encode()
        tag = f'"{hashlib.sha256(content).hexdigest()[:16]}"'
        headers = {**_HEADERS, "Cache-Control": "private, no-cache", "ETag": tag}
        if request.headers.get("If-None-Match") == tag:
            return Response(None, 304, headers)
        return Response(content, 200, headers, PAGE_FILES[name])

    return app


def _as_json(body: Json) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:
        # One file name that is not UTF-8 must not cost the whole answer.
        return well_formed(json.dumps(body, ensure_ascii=False, default=to_jsonable_python)).encode()


def _no_route(_: Visit) -> Json:
    raise NotFoundError("NO_ROUTE", "There is no such route.")
