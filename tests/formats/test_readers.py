import json
import shutil
import struct

import numpy as np
import pytest
from formats import captures
from formats.captures import WRITERS, assert_same_cameras, edit_json, save, save_photos

from pyfoe import InputError, Scene, load_scene
from pyfoe.io import load_cameras
from pyfoe.scene import Lens
from pyfoe.scene.camera import look_at

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_scene(made, tmp_path, write):
    save_photos(tmp_path / "images", made)
    save(tmp_path / "images" / "._view_000.png", b"resource fork")
    write(tmp_path, made)
    scene = load_scene(tmp_path)
    assert scene.names == made.names
    assert_same_cameras(scene.cameras, made.cameras)
    np.testing.assert_array_equal(scene.images, made.images)
    assert_same_cameras(load_cameras(tmp_path).cameras, made.cameras)


@pytest.mark.parametrize("write", WRITERS)
def test_cameras_load_without_photos(made, tmp_path, write):
    write(tmp_path, made)
    assert_same_cameras(load_cameras(tmp_path, made).cameras, made.cameras)
    with pytest.raises(InputError, match="none of the 4 photos"):
        load_scene(tmp_path)


@pytest.mark.parametrize(
    "write", [w for w in WRITERS if w not in (captures.llff, captures.colmap_binary)]
)
def test_text_from_windows_editors(made, tmp_path, write):
    path = write(tmp_path, made)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n") + b"\r\n\r\n")
    assert_same_cameras(load_cameras(tmp_path, made).cameras, made.cameras)


@pytest.mark.parametrize("write", [captures.colmap_binary, captures.colmap_text])
def test_colmap_points_and_awkward_names(made, tmp_path, write):
    names = ["a/été 1.png", "a/été 2.png", "b/1 2 3.png", "b/写真.png"]
    scene = Scene(made.images, made.cameras, names)
    save_photos(tmp_path / "images", scene)
    write(tmp_path, scene)
    found = load_scene(tmp_path)
    assert found.names == names and found.points.tolist() == [[0, 0, 1], [1, 0, 1], [2, 0, 1]]
    assert [seen.tolist() for seen in found.observations] == [[0, 1, 2], [0], [1], [2]]


@pytest.mark.parametrize("second_line", ["\n", "# no points\n", ""])
def test_hand_made_colmap_models(made, colmap, second_line):
    path = colmap / "sparse/0/images.txt"
    path.write_text(path.read_text().replace("\n\n", "\n" + second_line).rstrip())
    (colmap / "sparse/0/points3D.txt").unlink()
    assert_same_cameras(load_scene(colmap).cameras, made.cameras)


def test_binary_wins_and_the_largest_model_is_used(made, colmap):
    captures.colmap_binary(colmap, made[:2])
    assert len(load_scene(colmap)) == 2 and len(load_scene(colmap / "sparse/0/images.txt")) == 4
    assert "2 of 4 photos have poses" in load_scene(colmap).source.notes[0]
    captures.colmap_binary(colmap, made[:3], "sparse/1")
    with pytest.warns(UserWarning, match="using the largest, 1"):
        assert len(load_scene(colmap)) == 3


@pytest.mark.parametrize(
    ("model", "photos"),
    [
        ("colmap/sparse/0", "images"),
        ("dense/0/sparse", "dense/0/images"),
        ("distorted/sparse/0", "input"),
        ("sparse/0", "My Photos"),
        ("0", "."),
        (".", "images"),
    ],
)
def test_colmap_workspaces(made, tmp_path, model, photos):
    captures.colmap_binary(tmp_path, made, model)
    save_photos(tmp_path / photos, made)
    assert (
        load_scene(tmp_path).source.folder
        == load_scene(tmp_path / model).source.folder
        == tmp_path / photos
    )


def test_unsupported_models_are_refused_by_name(made, colmap):
    save(colmap / "sparse/0/cameras.txt", "1 FOV 64 48 60 60 32 24 0.9")
    with pytest.raises(InputError, match=r"cameras.txt, line 1: the camera model FOV"):
        load_scene(colmap)
    captures.colmap_binary(colmap, made)
    save(colmap / "sparse/0/cameras.bin", struct.pack("<QIiQQ2d", 1, 7, 17, 64, 48, 64, 48))
    with pytest.raises(InputError, match="EQUIRECTANGULAR"):
        load_scene(colmap)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
def test_damaged_binary_files_are_named(made, colmap, name):
    path = captures.colmap_binary(colmap, made).with_name(name)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-5], struct.pack("<Q", 2**60) + whole[8:], whole + b"more"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"{name} is truncated or damaged"):
            load_scene(colmap)


def test_blender_splits(made, tmp_path):
    for split, part in {"train": made[2:], "val": made[1:2], "test": made[:1]}.items():
        save_photos(tmp_path / split, part)
        captures.blender(tmp_path, part, f"transforms_{split}.json", split)
    train, test = load_scene(tmp_path).split()
    assert train.names == ["train/view_002.png", "train/view_003.png"]
    assert test.names == ["test/view_000.png"]
    assert len(load_scene(tmp_path / "transforms_train.json")) == 2


def test_nerfstudio_splits_and_points(nerf):
    columns = "".join(f"property float {axis}\n" for axis in "xyz") + "property uchar red\n"
    header = "ply\nformat {} 1.0\nelement vertex 2\n" + columns + "end_header\n"
    edit_json(
        nerf / "transforms.json",
        lambda d: d.update(ply_file_path="a.ply", test_filenames=["./images/view_002.png"]),
    )
    for form, body in {
        "ascii": b"1 2 3 9\n4 5 6 9\n",
        "binary_big_endian": struct.pack(">3fB3fB", 1, 2, 3, 9, 4, 5, 6, 9),
    }.items():
        save(nerf / "a.ply", header.format(form).encode() + body)
        assert load_scene(nerf).points.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert load_scene(nerf).split()[1].names == ["view_002.png"]
    save(nerf / "a.ply", header.format("binary_little_endian"))
    with pytest.warns(UserWarning, match="a.ply is truncated"):
        assert load_scene(nerf).points is None


@pytest.mark.parametrize(
    ("frame", "focal", "lens"),
    [
        ({"fl_x": 50, "fl_y": 50}, 50, Lens()),
        ({"x_fov": 90}, 32, Lens()),
        ({"k1": 0.1, "k4": 0.2, "p2": None}, 60.8, Lens(radial=(0.1, 0, 0, 0.2))),
        ({"distortion_params": [1, 0, 0, 0, 0.5, 0]}, 60.8, Lens(radial=(1,), tangential=(0.5, 0))),
        ({"is_fisheye": True}, 60.8, Lens(fisheye=True)),
        ({"camera_model": "OPENCV_FISHEYE"}, 60.8, Lens(fisheye=True)),
    ],
)
def test_a_frames_own_intrinsics_win(nerf, frame, focal, lens):
    edit_json(nerf / "transforms.json", lambda d: d["frames"][1].update(frame))
    first, second = load_scene(nerf).cameras[:2]
    assert (second.K[0, 0], second.lens) == (pytest.approx(focal), lens)
    assert (first.K[0, 0], first.lens) == (60.8, Lens())


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({"camera_model": "FISHEYE624"}, "FISHEYE624 is not supported"),
        ({"latlong": True}, "latlong is not supported"),
        ({"camera_angle_x": 50}, "radians or in degrees"),
        ({"fl_x": "wide"}, '"fl_x" must be a finite number'),
        ({"transform_matrix": None}, '"transform_matrix" is missing'),
        ({"transform_matrix": np.full((4, 4), np.nan).tolist()}, "NaN"),
    ],
)
def test_bad_frames_are_named(nerf, frame, cause):
    edit_json(nerf / "transforms.json", lambda d: d["frames"][1].update(frame))
    with pytest.raises(InputError, match=f"transforms.json, frame 1: .*{cause}"):
        load_scene(nerf)


@pytest.mark.parametrize(
    "spelling", ["C:\\work\\images\\{}.png", "/gone/images/{}.png", "images/{}.JPG", "{}"]
)
def test_paths_from_other_machines(made, nerf, spelling):
    def respell(document):
        for frame, name in zip(document["frames"], made.names, strict=True):
            frame["file_path"] = spelling.format(name[:-4])

    edit_json(nerf / "transforms.json", respell)
    assert load_scene(nerf).names == made.names


def test_absent_frames_are_counted(nerf):
    (nerf / "images/view_001.png").unlink()
    with pytest.warns(UserWarning, match="1 of the 4 photos .* such as images/view_001.png"):
        assert len(load_scene(nerf)) == 3
    for name in ("view_000.png", "view_002.png"):
        (nerf / "images" / name).unlink()
    with pytest.raises(InputError, match="too few"):
        load_scene(nerf)


def test_a_transforms_file_under_another_name(nerf):
    (nerf / "transforms.json").rename(nerf / "cameras.json")
    assert len(load_scene(nerf)) == 4


@pytest.mark.parametrize("name", ["cameras.txt", "images.txt"])
def test_missing_model_files_are_named(colmap, name):
    (colmap / "sparse/0" / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        load_scene(colmap)


def test_llff_never_truncates(made, tmp_path):
    captures.llff(tmp_path, made)
    save_photos(tmp_path / "images", made[:3])
    with pytest.raises(InputError, match=r"4 cameras in .* but 3 photos"):
        load_scene(tmp_path)


def test_matrices_in_one_array_and_their_pixel_origin(made, tmp_path):
    save_photos(tmp_path, made)
    np.save(tmp_path / "P.npy", captures.matrices(made))
    assert_same_cameras(load_scene(tmp_path / "P.npy").cameras, made.cameras)
    assert load_scene(tmp_path / "P.npy", pixel_center=1).cameras[0].K[0, 2] == pytest.approx(31)


def test_new_cameras_follow_a_mirrored_world(made, tmp_path):
    save_photos(tmp_path, made)
    np.save(tmp_path / "P.npy", captures.matrices(made) * (1, 1, -1, 1))
    with pytest.warns(UserWarning, match="left-handed"):
        scene = load_scene(tmp_path / "P.npy", 2)
    assert_same_cameras(load_cameras(tmp_path / "P.npy", scene).cameras, made.cameras)


def test_camera_paths_come_back_from_the_training_frame(made, nerf, tmp_path):
    applied, trained, scale = (
        look_at((0, 0, 0), (0, 1, 0), (0, 0, 1)),
        look_at((1, 2, 3), (0, 0, 1)),
        0.3,
    )
    entries = []
    for camera in made.cameras:
        pose = trained @ np.linalg.inv(applied) @ captures.gl(camera)
        pose[:3, 3] *= scale
        entries.append(
            {"camera_to_world": pose.ravel().tolist(), "fov": np.degrees(2 * np.arctan(24 / 60.8))}
        )
    document = {"render_width": 64, "render_height": 48, "camera_path": entries, "keyframes": [{}]}
    path = save(tmp_path / "path.json", json.dumps(document))
    with pytest.warns(UserWarning, match="dataparser_transforms.json"):
        load_cameras(path)
    save(
        tmp_path / "dataparser_transforms.json",
        json.dumps({"transform": trained[:3].tolist(), "scale": scale}),
    )
    edit_json(nerf / "transforms.json", lambda d: d.update(applied_transform=applied[:3].tolist()))
    assert_same_cameras(load_cameras(path, load_scene(nerf)).cameras, made.cameras)


def test_folders_without_cameras_get_advice(colmap, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_scene(tmp_path / "nowhere")
    assert len(load_scene(tmp_path)) == 4
    shutil.copytree(colmap, tmp_path / "second")
    with pytest.raises(InputError, match="name one of the captures in it"):
        load_scene(tmp_path)
    with pytest.raises(InputError, match="the folder above it"):
        load_scene(colmap / "images")
    shutil.rmtree(colmap / "sparse")
    with pytest.raises(InputError, match="pyfoe poses"):
        load_scene(colmap)
