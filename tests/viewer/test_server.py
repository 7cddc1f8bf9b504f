import asyncio
import io
import json
import socket
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from pyfoe import InputError
from pyfoe.base.arrays import to_bytes
from pyfoe.base.threads import thread_map
from pyfoe.viewer import Viewer
from pyfoe.viewer.worker import Worker


def ask(viewer, route, fields=None, **headers):
    body = json.dumps(fields) if isinstance(fields, dict) else fields
    connection = HTTPConnection(urlsplit(viewer.url).netloc, timeout=60)
    try:
        connection.request("GET" if fields is None else "POST", route, body, headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers
    finally:
        connection.close()


def picture(viewer, **fields):
    status, data, _ = ask(viewer, "/render", fields)
    assert status == 200
    return np.asarray(Image.open(io.BytesIO(data)))


def test_the_full_picture_is_the_synthesizers(viewer, synthesizer):
    camera = synthesizer.scene_.cameras[1]
    pose = camera.cam_from_world[:3].tolist()
    assert np.array_equal(picture(viewer, pose=pose), to_bytes(synthesizer.predict(camera)))
    assert picture(viewer, pose=pose, preview=True, scale=0.5).shape == (60, 80, 3)


def test_each_layer_and_switch_changes_the_picture(viewer):
    wishes = [{"layer": layer} for layer in ("color", "depth", "confidence", "energy")]
    wishes += [{"experts": False}, {"leaveOut": False}]
    pictures = [picture(viewer, **{"photo": 2, "leaveOut": True, **wish}) for wish in wishes]
    assert {image.shape[:2] for image in pictures} == {(120, 160)}
    assert len({image.tobytes() for image in pictures}) == len(wishes)


def test_it_listens_on_loopback_until_it_is_closed(synthesizer):
    with Viewer(synthesizer, port=0) as viewer:
        address = urlsplit(viewer.url)
        assert address.hostname == "127.0.0.1"
        assert ask(viewer, "/", Host="localhost:9000")[0] == 200
        with pytest.raises(InputError, match="in use"):
            Viewer(synthesizer, address.port)
    socket.create_server(("127.0.0.1", address.port)).close()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Host": ""},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(viewer, headers):
    assert ask(viewer, "/scene", **headers)[0] == 403
    assert ask(viewer, "/render", {"photo": 0}, **headers)[0] == 403


@pytest.mark.parametrize(
    "route", ["/server.py", "/../server.py", "/%2e%2e/server.py", "/page/", "/photo/-1", "/photo/a"]
)
def test_it_serves_nothing_but_its_routes(viewer, route):
    assert ask(viewer, route)[0] == 404


def test_oversized_requests_are_refused(viewer):
    body = b" " * 70_000
    assert ask(viewer, "/render", body)[0] == 413
    assert ask(viewer, "/render", iter([body]))[0] == 413  # chunked, so of no stated length


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("/photo/8", None),
        ("/render", b"{"),
        ("/render", b"[]"),
        ("/render", b"[" * 50_000),
        ("/render", {}),
        ("/render", {"pose": [[float("nan")] * 4] * 3}),
        ("/render", {"pose": [[0] * 4] * 3}),
        ("/render", {"photo": -1}),
        ("/render", {"photo": 0, "scale": 1000}),
        ("/render", {"photo": 0, "layer": ["x"]}),
        ("/path", {"keyframes": [np.eye(4).tolist()], "seconds": 1}),
        ("/path", {"keyframes": [np.eye(4).tolist()] * 2, "seconds": 1e9}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_get_a_reason_in_plain_text(viewer, route, fields):
    status, reason, headers = ask(viewer, route, fields)
    assert (status, headers.get_content_type()) == (400, "text/plain")
    assert reason


def test_a_clients_new_job_drops_its_running_and_waiting_ones_only():
    started, ran = threading.Event(), []

    def endless():
        started.set()
        while True:
            thread_map(abs, [1])

    async def scenario():
        worker = Worker(lambda: None, 1)
        running = asyncio.create_task(worker.run("a", endless))
        await asyncio.to_thread(started.wait)
        return await asyncio.gather(
            running,
            worker.run("b", lambda: "other client"),
            worker.run("a", lambda: ran.append("waiting")),
            worker.run("a", lambda: "newest"),
        )

    assert asyncio.run(scenario()) == [None, "other client", None, "newest"]
    assert not ran
