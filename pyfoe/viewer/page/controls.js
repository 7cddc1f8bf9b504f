// Turns the mouse, fingers and keys into changes of pose.

import { dot, moved, times, turned } from "./pose.js";

// What each key does in a second: [turn right, turn down, move right, move down, move forward].
const KEYS = {
  ArrowLeft: [-1, 0, 0, 0, 0],
  ArrowRight: [1, 0, 0, 0, 0],
  ArrowUp: [0, -1, 0, 0, 0],
  ArrowDown: [0, 1, 0, 0, 0],
  KeyA: [0, 0, -1, 0, 0],
  KeyD: [0, 0, 1, 0, 0],
  KeyE: [0, 0, 0, -1, 0],
  KeyQ: [0, 0, 0, 1, 0],
  KeyW: [0, 0, 0, 0, 1],
  KeyS: [0, 0, 0, 0, -1],
};
const KEY_SPEED = 0.35;

/** Calls `steer(change)`, where `change` takes a pose to the next. */
export function watchControls(canvas, scene, steer) {
  // A motion of 1, a drag across the canvas, crosses the region that the photos cover.
  const stride = Math.min(scene.reach, 1) * scene.distance;
  const [swing, pivot] = scene.orbits ? [scene.reach, scene.distance] : [1.2, 0];

  function go([yaw, pitch, ...step]) {
    steer((pose) => {
      const level = dot(scene.up, pose.axes[1]);
      const down = Math.abs(level) > 0.2 ? times(scene.up, Math.sign(level)) : pose.axes[1];
      pose = turned(pose, down, yaw * swing, pivot);
      pose = turned(pose, pose.axes[0], -pitch * swing, pivot);
      return moved(pose, times(step, stride));
    });
  }

  watchPointer(canvas, scene.orbits ? 1 : -1, go);
  watchKeys(go);
}

/** `sense` makes the scene follow the pointer, whether the camera circles or turns on the spot. */
function watchPointer(canvas, sense, go) {
  let last = null;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    last = event;
  });
  canvas.addEventListener("lostpointercapture", () => (last = null));
  canvas.addEventListener("pointermove", (event) => {
    if (last?.pointerId !== event.pointerId) return;
    const x = (event.clientX - last.clientX) / canvas.clientWidth;
    const y = (event.clientY - last.clientY) / canvas.clientWidth;
    last = event;
    if (!x && !y) return;
    go(event.shiftKey || event.buttons > 1 ? [0, 0, -x, -y, 0] : [sense * x, sense * y, 0, 0, 0]);
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  const scroll = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 40 : 1);
    go([0, 0, 0, 0, -Math.max(-200, Math.min(200, pixels)) / 2000]);
  };
  canvas.addEventListener("wheel", scroll, { passive: false });
}

function watchKeys(go) {
  const held = new Set();
  let before = null;

  function step(seconds) {
    const total = (i) => [...held].reduce((sum, code) => sum + KEYS[code][i], 0);
    go([0, 1, 2, 3, 4].map((i) => total(i) * KEY_SPEED * seconds));
  }

  function tick() {
    const now = performance.now();
    if (held.size) step(Math.min(0.1, (now - before) / 1000));
    before = held.size ? now : null;
    if (held.size) requestAnimationFrame(tick);
  }

  addEventListener("keydown", (event) => {
    const typing = event.target.matches("select, input:not([type=checkbox])");
    if (!(event.code in KEYS) || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat) return;
    held.add(event.code);
    step(0.03); // so that the shortest tap moves too
    if (before === null) requestAnimationFrame(tick);
    before = performance.now();
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
}
