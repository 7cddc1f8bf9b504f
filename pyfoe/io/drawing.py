"""Plans of where a scene's cameras stand, as text and as a picture."""

from collections.abc import Collection

import numpy as np
from PIL import Image, ImageDraw

from pyfoe.base.arrays import Bytes, Doubles
from pyfoe.scene.camera import Camera
from pyfoe.scene.scene import Scene

_CAMERA_COLOR, _FLAGGED_COLOR, _POINT_COLOR = "#1f5fa8", "#d62f1f", "#9a9a9a"


def _viewpoints(cameras: list[Camera]) -> dict[str, Doubles]:
    """For each plan, the world directions (2, 3) that run right and down on it."""
    _, down, forward = np.mean([camera.rotation for camera in cameras], axis=0)
    # The cameras' x axes are level if they turn, whatever their pitch.
    spread, directions = np.linalg.eigh(
        sum(np.outer(c.rotation[0], c.rotation[0]) for c in cameras)
    )
    if spread[1] > 0.1 * spread[2] or np.linalg.norm(down) < 1e-6:
        down = directions[:, 0] * (1 if directions[:, 0] @ down >= 0 else -1)
    down = down / np.linalg.norm(down)
    candidates = [np.cross(down, ahead) for ahead in (forward, *cameras[0].rotation[::-1])]
    right = next(side for side in candidates if np.linalg.norm(side) > 0.2)
    right /= np.linalg.norm(right)
    return {
        "from above": np.array([right, np.cross(down, right)]),
        "from behind": np.array([right, down]),
    }


def _fitted(places: Doubles, room: tuple[float, float]) -> tuple[Doubles, float]:
    """The middle of some 2-D places, and the scale at which they fill the room."""
    low, high = places.min(axis=0), places.max(axis=0)
    return (low + high) / 2, float(np.min(room / np.maximum(high - low, 1e-12)))


def plan_as_text(
    scene: Scene, flagged: Collection[int] = (), columns: int = 61, rows: int = 13
) -> str:
    """The cameras, from the side on which they spread most. Each arrow points the way one faces."""
    centers = np.array([camera.center for camera in scene.cameras])
    title, axes = max(
        _viewpoints(scene.cameras).items(),
        key=lambda item: np.var(centers @ item[1].T, axis=0).sum(),
    )
    places = centers @ axes.T * (1, 0.5)  # a character is twice as tall as it is wide
    middle, scale = _fitted(places, (columns - 1, rows - 1))
    cells = np.rint((places - middle) * scale).astype(int)
    cells -= cells.min(axis=0)
    grid = np.full(cells.max(axis=0)[::-1] + 1, " ")
    for view in sorted(range(len(scene)), key=flagged.__contains__):
        right, down = axes @ scene.cameras[view].rotation[2]
        arrow = ">v<^"[round(np.arctan2(down, right) / (np.pi / 2)) % 4]
        mark = "!" if view in flagged else arrow if np.hypot(right, down) > 0.5 else "o"
        grid[cells[view, 1], cells[view, 0]] = mark
    lines = [f"  {''.join(row)}".rstrip() for row in grid]
    return "\n".join(
        [f"Cameras {title} (arrows: facing that way; o: along the line of sight)", *lines]
    )


def plan_as_picture(scene: Scene, flagged: Collection[int] = (), side: int = 640) -> Bytes:
    """The cameras and some surface points from above and from behind, with views numbered."""
    points = scene.surface_points(range(0, len(scene), len(scene) // 12 + 1))
    centers = np.array([camera.center for camera in scene.cameras])
    near = scene.depth_range(scene.cameras[len(scene) // 2])[0]
    reach = float(np.linalg.norm(np.ptp(centers, axis=0))) / 20 or near / 4
    distances = np.linalg.norm(points - centers.mean(axis=0), axis=1)
    points = points[distances <= 2 * np.median(distances)] if len(points) else points
    frusta = np.array([_frustum(camera, reach) for camera in scene.cameras])
    panels = []
    for title, axes in _viewpoints(scene.cameras).items():
        shown = np.concatenate(
            [frusta.reshape(-1, 3), points if title == "from above" else points[:0]]
        )
        middle, scale = _fitted(shown @ axes.T, (1.8 * side, 1.8 * side))
        panel = Image.new("RGB", (2 * side, 2 * side), "white")
        draw = ImageDraw.Draw(panel)
        for x, y in np.clip((points @ axes.T - middle) * scale + side, -9, 9 * side):
            draw.rectangle((x - 1, y - 1, x + 1, y + 1), _POINT_COLOR)
        for view, (apex, *corners) in enumerate(
            ((frusta @ axes.T - middle) * scale + side).tolist()
        ):
            color = _FLAGGED_COLOR if view in flagged else _CAMERA_COLOR
            for corner, following in zip(
                corners, np.roll(corners, 1, axis=0).tolist(), strict=True
            ):
                draw.line([*apex, *corner, *following], color, 2)
            if len(scene) <= 100 or view in flagged:
                draw.text(
                    apex,
                    str(view),
                    "black",
                    anchor="mm",
                    font_size=22,
                    stroke_width=3,
                    stroke_fill="white",
                )
        draw.text((24, 20), title, "black", font_size=32)
        panels.append(np.asarray(panel.reduce(2)))
    return np.hstack(panels)


def _frustum(camera: Camera, depth: float) -> Doubles:
    """The centre, and the corners of the picture as a pinhole would see them."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (camera.width, camera.height) / 2
    rays = np.column_stack([np.clip(corners / np.diag(camera.K)[:2], -2, 2), np.ones(4)])
    return np.vstack([camera.center, camera.center + depth * rays @ camera.rotation])
