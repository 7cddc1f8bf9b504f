// The list of keyframes, and the path through them.

import { fromCameraPath, toRows } from "./pose.js";
import { ask, download } from "./server.js";

/** `camera.pose` is the current pose, and `camera.moveTo(pose)` changes it. */
export function watchKeyframes(page, camera, report) {
  const poses = [];

  function button(text, label, onclick) {
    const element = document.createElement("button");
    return Object.assign(element, { textContent: text, ariaLabel: label, onclick });
  }

  function row(pose, index) {
    const name = `Keyframe ${index + 1}`;
    const item = document.createElement("li");
    item.append(
      button(name, name, () => camera.moveTo(pose)),
      button("×", `Remove ${name}`, () => refresh(poses.splice(index, 1))),
    );
    return item;
  }

  function refresh() {
    page("keyframes").replaceChildren(...poses.map(row));
    page("play").disabled = page("save-path").disabled = poses.length < 2;
  }

  function fetchPath() {
    return ask("path", { keyframes: poses.map(toRows), seconds: page("seconds").valueAsNumber });
  }

  async function save() {
    download(await (await fetchPath()).blob(), "camera_path.json");
  }

  /** Fly the path in real time, until it ends or something else moves the camera. */
  async function play() {
    const path = await (await fetchPath()).json();
    const [start, last] = [performance.now(), path.camera_path.length - 1];
    let frame, pose;
    do {
      frame = Math.min(last, Math.floor(((performance.now() - start) / 1000) * path.fps));
      pose = fromCameraPath(path.camera_path[frame].camera_to_world);
      camera.moveTo(pose);
      await new Promise(requestAnimationFrame);
    } while (frame < last && camera.pose === pose);
  }

  page("add-keyframe").onclick = () => refresh(poses.push(camera.pose));
  page("save-path").onclick = () => save().catch(report);
  page("play").onclick = () => play().catch(report);
}
