"""The page in a real Chromium. Set PYFOE_SCREENSHOTS to a folder to see how each test ends."""

import base64
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyfoe.base.arrays import to_bytes
from pyfoe.io import load_cameras, read_image

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which(os.environ.get("PYFOE_CHROMIUM", "chromium"))
    assert program, "install Chromium, or set PYFOE_CHROMIUM to it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, viewer, request):
    page = browser.new_page(viewport={"width": 1100, "height": 680})
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    page.on("request", lambda sent: sent.url.startswith(viewer.url) or problems.append(sent.url))
    page.goto(viewer.url)
    at_rest(page)
    yield page
    if folder := os.environ.get("PYFOE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    page.close()
    assert problems == []


def at_rest(page):
    """The canvas's pixels, once it shows the full picture."""
    page.wait_for_selector("canvas[data-quality=full]")
    url = page.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGB"))


def motion(page, action):
    """How far the action moves the camera, along the camera's own axes, and the new pose."""

    def pose_after(act):
        with page.expect_request(
            lambda sent: sent.post_data and "preview" not in sent.post_data
        ) as full:
            act()
        return np.array(full.value.post_data_json["pose"])

    before, after = pose_after(lambda: page.click("#home")), pose_after(action)
    shift = before[:, :3].T @ before[:, 3] - after[:, :3].T @ after[:, 3]
    return before[:, :3] @ shift


def drag(page, right, down=0, button="left"):
    page.mouse.move(400, 300)
    page.mouse.down(button=button)
    page.mouse.move(400 + right, 300 + down, steps=4)
    page.mouse.up(button=button)


def download(page, button, path):
    with page.expect_download() as started:
        page.click(button)
    started.value.save_as(path)
    return path


def test_moving_shows_previews_and_then_the_full_picture(page):
    before = at_rest(page)
    with page.expect_response("**/render") as first:
        drag(page, 200)
    assert first.value.headers["content-type"] == "image/jpeg"
    after = at_rest(page)
    assert after.shape == before.shape == (120, 160, 3)
    assert before.std() > 20 and np.abs(after.astype(int) - before).mean() > 3


def test_the_scene_follows_the_pointer_and_the_camera_the_keys(page):
    for action, direction in [
        (lambda: drag(page, 100), (-1, 0, 0)),
        (lambda: drag(page, 0, 100), (0, -1, 0)),
        (lambda: drag(page, -100, button="right"), (1, 0, 0)),
        (lambda: (page.mouse.move(400, 300), page.mouse.wheel(0, -100)), (0, 0, 1)),
        (lambda: page.keyboard.press("s"), (0, 0, -1)),
        (lambda: page.keyboard.press("d"), (1, 0, 0)),
        (lambda: page.keyboard.press("e"), (0, -1, 0)),
    ]:
        shift = motion(page, action)
        assert shift @ direction > 0.95 * np.linalg.norm(shift) > 0


def test_a_burst_of_moves_renders_the_first_and_the_last_only(page):
    sent = []
    page.on("request", lambda request: sent.append(request.post_data_json))
    page.locator("canvas").evaluate(
        "c => { for (let i = 50; i--; ) c.dispatchEvent(new WheelEvent('wheel', {deltaY: 2})) }"
    )
    at_rest(page)
    assert [fields.get("preview") for fields in sent] == [True, True, None]
    assert sent[0]["pose"] != sent[1]["pose"] == sent[2]["pose"]


def test_a_photo_is_compared_with_its_render(page, synthesizer):
    photo = synthesizer.scene_.images[3]
    with page.expect_response("**/photo/3"):
        page.select_option("#photo", "3")
    page.check("#leave-out")
    shown = at_rest(page)
    assert np.array_equal(shown[:, :80], photo[:, :80])
    assert 0 < np.abs(shown[:, 82:].astype(int) - photo[:, 82:]).mean() < 15
    assert "dB against the photo" in page.text_content("#status")


def test_file_names_stay_text(page, synthesizer):
    assert page.locator("#photo option").all_text_contents()[1:] == synthesizer.scene_.names
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("layer", ["depth", "confidence", "energy"])
def test_layers_are_shown_and_saved(page, layer, tmp_path):
    color = at_rest(page)
    page.select_option("#layer", layer)
    shown = at_rest(page)
    assert np.abs(shown.astype(int) - color).mean() > 20
    saved = read_image(download(page, "#save-picture", tmp_path / "saved.png"))
    assert (np.atleast_3d(saved) == shown).all()


def test_the_experts_switch_off_and_on(page):
    drag(page, 60)
    with_experts = at_rest(page)
    page.uncheck("#experts")
    assert not np.array_equal(at_rest(page), with_experts)
    page.check("#experts")
    assert np.array_equal(at_rest(page), with_experts)


def test_keyframes_make_a_path_that_renders_what_was_seen(page, synthesizer, tmp_path):
    assert page.is_disabled("#save-path")
    seen = []
    for distance in (-150, 40, 200):
        drag(page, distance, 20)
        seen.append(at_rest(page))
        page.click("#add-keyframe")
    page.get_by_label("Remove Keyframe 2").click()
    page.fill("#seconds", "0.5")
    cameras = load_cameras(download(page, "#save-path", tmp_path / "camera_path.json")).cameras
    assert len(cameras) == 15
    for camera, picture in ((cameras[0], seen[0]), (cameras[-1], seen[2])):
        assert np.abs(to_bytes(synthesizer.predict(camera)).astype(int) - picture).mean() < 0.1
    page.click("#home")
    at_rest(page)
    with page.expect_request("**/render"):
        page.click("#play")
    assert np.abs(at_rest(page).astype(int) - seen[2]).mean() < 0.1


def test_errors_are_shown_and_the_page_recovers(page):
    page.click("#add-keyframe", click_count=2)
    page.fill("#seconds", "9999")
    page.click("#save-path")
    assert "length in seconds" in page.wait_for_selector("#status.error").text_content()
    page.click("#home")
    at_rest(page)
    assert page.locator("#status.error").count() == 0
