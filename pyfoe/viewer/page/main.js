// Connects the page's controls to the camera and the screen.

import { watchControls } from "./controls.js";
import { watchKeyframes } from "./keyframes.js";
import { fromRows, toRows } from "./pose.js";
import { Screen } from "./screen.js";
import { ask, download } from "./server.js";

const page = (id) => document.getElementById(id);

/** Show a line of text, or an error. */
function report(news) {
  page("status").textContent = news.message ?? news;
  page("status").classList.toggle("error", news instanceof Error);
}

async function start() {
  const scene = await (await ask("scene")).json();
  const screen = new Screen(page("screen"), scene, report);
  let photo = null; // the picture of the photo at whose place the camera stands

  const camera = {
    pose: null,
    photo: null,
    moveTo(pose, index = null) {
      Object.assign(this, { pose, photo: index });
      page("photo").value = index ?? "";
      page("comparison").disabled = index === null;
      if (photo) compare(null);
      refresh();
    },
  };

  function refresh() {
    screen.show({
      pose: toRows(camera.pose),
      photo: camera.photo,
      layer: page("layer").value,
      experts: page("experts").checked,
      leaveOut: page("leave-out").checked,
    });
  }

  function compare(picture) {
    photo = picture;
    screen.compare(photo, page("split").value / 100);
  }

  async function jumpTo(index) {
    camera.moveTo(fromRows(scene.photos[index].pose), index);
    const picture = await createImageBitmap(await (await ask(`photo/${index}`)).blob());
    if (camera.photo === index) compare(picture);
  }

  async function savePicture() {
    const name = `${page("layer").value}.png`;
    download(await screen.snapshot(), name);
  }

  const goHome = () => camera.moveTo(fromRows(scene.home));
  scene.photos.forEach(({ name }, index) => page("photo").add(new Option(name, index)));
  page("photo").onchange = () => jumpTo(Number(page("photo").value)).catch(report);
  page("split").oninput = () => compare(photo);
  page("layer").onchange = page("experts").onchange = page("leave-out").onchange = refresh;
  page("save-picture").onclick = () => savePicture().catch(report);
  page("home").onclick = goHome;
  watchControls(page("screen"), scene, (change) => camera.moveTo(change(camera.pose)));
  watchKeyframes(page, camera, report);
  goHome();
}

start().catch(report);
