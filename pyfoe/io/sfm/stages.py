"""A script that runs one stage of COLMAP. It imports nothing of pyfoe."""

import sys
from pathlib import Path
from typing import Any

_MAX_SIDE = 1600
_MAX_FEATURES = 4096


def run(colmap: Any, stage: str, folder: Path, scratch: Path, model: str, threads: int) -> None:
    database, images = scratch / "database.db", folder / "images"
    colmap.set_random_seed(0)
    common = {"num_threads": threads}
    if stage in ("extract_photos", "extract_frames"):
        modes = colmap.CameraMode
        colmap.extract_features(
            database,
            images,
            camera_mode=modes.SINGLE if stage == "extract_frames" else modes.AUTO,
            reader_options={"camera_model": model},
            extraction_options={
                **common,
                "max_image_size": _MAX_SIDE,
                "sift": {"max_num_features": _MAX_FEATURES},
            },
        )
    elif stage == "match_all":
        colmap.match_exhaustive(database, matching_options=common)
    elif stage == "match_in_order":
        colmap.match_sequential(database, matching_options=common)
    else:
        options = {**common, "min_model_size": 3, "random_seed": 0}
        models = colmap.incremental_mapping(database, images, scratch, options).values()
        if models:
            (folder / "sparse" / "0").mkdir(parents=True)
            max(models, key=lambda found: found.num_reg_images()).write(folder / "sparse" / "0")


if __name__ == "__main__":
    import pycolmap

    stage, folder, scratch, model, threads = sys.argv[1:]
    run(pycolmap, stage, Path(folder), Path(scratch), model, int(threads))
