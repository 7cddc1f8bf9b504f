"""Each format, written from its definition and without pyfoe's writers."""

import json
import struct

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation


def words(*values):
    return " ".join(str(value) for array in values for value in np.ravel(array).tolist())


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save_photos(folder, scene):
    for name, image in zip(scene.names, scene.images, strict=True):
        save(folder / name, image)


def seven(camera):
    return [
        *np.roll(Rotation.from_matrix(camera.rotation.copy()).as_quat(), 1),
        *camera.translation,
    ]


def pinhole(camera):
    return camera.K[0, 0], camera.K[1, 1], camera.K[0, 2], camera.K[1, 2]


def zero_based(camera):
    return camera.K - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]


def gl(camera):
    right, down, forward = camera.rotation
    return np.vstack([np.column_stack([right, -down, -forward, camera.center]), (0, 0, 0, 1)])


def colmap_binary(root, scene, model="sparse/0"):
    first, count = scene.cameras[0], len(scene)
    cameras = struct.pack("<QIiQQ4d", 1, 7, 1, first.width, first.height, *pinhole(first))
    images = struct.pack("<Q", count)
    for view in reversed(range(count)):
        images += struct.pack("<I7dI", 10 + 3 * view, *seven(scene.cameras[view]), 7)
        images += scene.names[view].encode() + b"\0" + struct.pack("<Q2dq", 1, 3.5, 4.5, -1)
    points = struct.pack("<Q", 3)
    for index in (2, 0, 1):
        points += struct.pack(
            "<Q3d3BdQ4I", index, index, 0, 1, 9, 9, 9, 0.5, 2, 10, 0, 13 + 3 * index, 0
        )
    save(root / model / "cameras.bin", cameras)
    save(root / model / "points3D.bin", points)
    return save(root / model / "images.bin", images)


def colmap_text(root, scene):
    first = scene.cameras[0]
    images = "# Image list\n" + "".join(
        f"{10 + 3 * view} {words(seven(camera))} 7 {name}\n{'3.5 4.5 -1 ' * 4 * (view % 2)}\n"
        for view, (camera, name) in enumerate(zip(scene.cameras, scene.names, strict=True))
    )
    save(
        root / "sparse/cameras.txt",
        f"# Cameras\n7 PINHOLE {words(first.width, first.height, pinhole(first))}\n",
    )
    save(
        root / "sparse/points3D.txt",
        "".join(f"{i} {i} 0 1 9 9 9 0.5 10 0 {13 + 3 * i} 0\n" for i in range(3)),
    )
    return save(root / "sparse/images.txt", images)


def blender(root, scene, name="transforms.json", folder="images"):
    frames = [
        {"file_path": f"./{folder}/{name[:-4]}", "transform_matrix": gl(camera).tolist()}
        for name, camera in zip(scene.names, scene.cameras, strict=True)
    ]
    angle = 2 * np.arctan(scene.cameras[0].width / 2 / scene.cameras[0].K[0, 0])
    return save(root / name, json.dumps({"camera_angle_x": angle, "frames": frames}))


def llff(root, scene):
    rows = []
    for camera in scene.cameras:
        right, down, forward = camera.rotation
        size = (camera.height, camera.width, camera.K[0, 0])
        rows.append([*np.column_stack([down, right, -forward, camera.center, size]).ravel(), 3, 12])
    np.save(root / "poses_bounds.npy", rows)
    return root / "poses_bounds.npy"


def middlebury(root, scene):
    lines = [
        f"{name} {words(zero_based(camera), camera.rotation, camera.translation)}"
        for name, camera in zip(scene.names, scene.cameras, strict=True)
    ]
    return save(root / "thing_par.txt", "\n".join([str(len(lines)), *lines]))


def strecha(root, scene):
    for name, camera in zip(scene.names, scene.cameras, strict=True):
        rows = [
            *zero_based(camera),
            (0, 0, 0),
            *camera.rotation.T,
            camera.center,
            (camera.width, camera.height),
        ]
        path = save(root / "cameras" / f"{name}.camera", "\n".join(map(words, rows)))
    return path


def matrices(scene):
    return np.array(
        [-7 * zero_based(camera) @ camera.cam_from_world[:3] for camera in scene.cameras]
    )


def projections(root, scene):
    for name, matrix in zip(scene.names, matrices(scene), strict=True):
        path = save(root / "3D" / f"{name[:-4]}.P", "\n".join(map(words, matrix)))
    return path


def pmvs(root, scene):
    for view, matrix in enumerate(matrices(scene)):
        path = save(root / "txt" / f"{view:08d}.txt", "\n".join(["CONTOUR", *map(words, matrix)]))
    return path


WRITERS = [colmap_binary, colmap_text, blender, llff, middlebury, strecha, projections, pmvs]


def assert_same_cameras(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        assert (one.width, one.height, one.lens) == (other.width, other.height, other.lens)
        np.testing.assert_allclose(one.K, other.K, atol=1e-8)
        np.testing.assert_allclose(one.cam_from_world, other.cam_from_world, atol=1e-8)


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
