"""The viewer's web server, which answers its own page on this machine and nobody else."""

import asyncio
import json
import re
import socket
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import resources
from typing import Any

from aiohttp import web

from pyfoe.base.errors import InputError
from pyfoe.base.estimator import check_count
from pyfoe.base.threads import thread_count
from pyfoe.synthesizer import NovelViewSynthesizer
from pyfoe.viewer.views import Answer, Views
from pyfoe.viewer.worker import Worker

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

USUAL_PORT = 8642
MAX_REQUEST_BYTES = 64 * 1024
_PAGE = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    **{
        f"/{script}.js": (f"{script}.js", "text/javascript")
        for script in ("main", "controls", "keyframes", "pose", "screen", "server")
    },
}
# Any port, so that an SSH tunnel works. A foreign name that resolves to this machine does not.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Viewer:
    """Serves a fitted synthesizer at `url`, from a thread of its own, until it is closed.

    It listens on the loopback address only. `port` 0 takes any free port; by default it takes
    8642 if that is free. Use it in a ``with`` block, or call `close`.
    """

    def __init__(self, synthesizer: NovelViewSynthesizer, port: int | None = None) -> None:
        routes = _Routes(Views(synthesizer))
        listener = _listen(port)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self._closing = threading.Event()
        serving = self._serve(routes, listener)
        self._thread = threading.Thread(target=asyncio.run, args=[serving], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the viewer is closed, or Ctrl-C is pressed."""
        self._closing.wait()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    async def _serve(self, routes: "_Routes", listener: socket.socket) -> None:
        runner = web.AppRunner(routes.app, handler_cancellation=True, shutdown_timeout=0.2)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            while not self._closing.is_set():
                await asyncio.sleep(0.1)
        finally:
            routes.worker.close()
            await runner.cleanup()


def _listen(port: int | None) -> socket.socket:
    number = USUAL_PORT if port is None else check_count("port", port, 0, 65535)
    try:
        return socket.create_server(("127.0.0.1", number))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise InputError(f"port {port} is in use or not allowed; choose another") from error


class _Routes:
    def __init__(self, views: Views) -> None:
        self._views, self._description = views, json.dumps(views.describe())
        self.worker = Worker(views.warm_up, thread_count())
        self.app = web.Application(middlewares=[_guard], client_max_size=MAX_REQUEST_BYTES)
        self.app.add_routes(
            [
                *(web.get(route, self._page) for route in _PAGE),
                web.get("/scene", self._scene),
                web.get(r"/photo/{index:[0-9]{1,6}}", self._photo),
                web.post("/render", self._render),
                web.post("/path", self._path),
            ]
        )

    async def _page(self, request: web.Request) -> web.Response:
        name, media_type = _PAGE[request.path]
        data = resources.files("pyfoe.viewer").joinpath(f"page/{name}").read_bytes()
        return web.Response(body=data, content_type=media_type, charset="utf-8")

    async def _scene(self, request: web.Request) -> web.Response:
        return web.json_response(text=self._description)

    async def _photo(self, request: web.Request) -> web.Response:
        index = int(request.match_info["index"])
        return _response(await asyncio.to_thread(self._views.photo, index))

    async def _render(self, request: web.Request) -> web.Response:
        fields = await _fields(request)
        job = partial(self._views.render, self._views.wish(fields))
        answer = await self.worker.run(str(fields.get("client")), job)
        return web.Response(status=204) if answer is None else _response(answer)

    async def _path(self, request: web.Request) -> web.Response:
        return _response(await asyncio.to_thread(self._views.path, await _fields(request)))


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse other sites' pages and oversized requests; report bad input as plain text."""
    host = request.headers.get("Host", "")
    own_origin = f"http://{host}"
    if not _LOCAL_HOST.fullmatch(host) or request.headers.get("Origin", own_origin) != own_origin:
        raise web.HTTPForbidden(text="The viewer answers only its own page, at localhost.")
    if (size := request.content_length or 0) > MAX_REQUEST_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, size)
    try:
        response = await handler(request)
    except InputError as error:
        response = web.Response(status=400, text=str(error).encode(errors="replace").decode())
    response.headers.update(_HEADERS)
    return response


async def _fields(request: web.Request) -> dict[str, Any]:
    try:
        fields = json.loads(await request.read())
    except (ValueError, RecursionError) as error:
        raise InputError("the request is not valid JSON") from error
    if not isinstance(fields, dict):
        raise InputError("the request must be a JSON object")
    return fields


def _response(answer: Answer) -> web.Response:
    headers = {"Pyfoe-Facts": json.dumps(answer.facts)}
    return web.Response(body=answer.data, content_type=answer.media_type, headers=headers)
