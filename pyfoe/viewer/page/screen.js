// Keeps the canvas up to date: quick previews while the view changes, the full picture at rest.

import { ask } from "./server.js";

const REST_MS = 200;
const PREVIEW_MS = [30, 70]; // the preview's size adapts to keep its time within these
const PREVIEW_WIDTHS = [128, 180, 256, 360, 512, 720, 1024];

export class Screen {
  #client = Math.random().toString(36); // the server drops a client's older requests
  #view = null;
  #previewing = false;
  #restTimer = null;
  #picture = null;
  #photo = null;
  #split = 0;
  #widths;
  #level;
  #recentTimes = [];

  constructor(canvas, scene, report) {
    Object.assign(this, { canvas, scene, report });
    this.#widths = [...PREVIEW_WIDTHS.filter((width) => width < 0.9 * scene.width), scene.width];
    this.#level = Math.min(2, this.#widths.length - 1);
    canvas.dataset.frames = 0;
  }

  /** Show a view: the fields of a request to /render. */
  async show(view) {
    this.#view = view;
    this.canvas.dataset.quality = "stale";
    clearTimeout(this.#restTimer);
    if (this.#previewing) return; // the loop below takes the newest view, and skips the rest
    this.#previewing = true;
    try {
      do {
        view = this.#view;
        await this.#preview(view);
      } while (view !== this.#view);
      this.#restTimer = setTimeout(() => this.#refine(view).catch(this.report), REST_MS);
    } catch (error) {
      this.report(error);
    } finally {
      this.#previewing = false;
    }
  }

  /** The current view as a full PNG. Moving on does not stop it. */
  async snapshot() {
    const client = Math.random().toString(36);
    return (await ask("render", { ...this.#view, client })).blob();
  }

  /** Cover the left of the picture with a photo, or with nothing if it is null. */
  compare(photo, split) {
    [this.#photo, this.#split] = [photo, split];
    this.#draw();
  }

  async #preview(view) {
    const start = performance.now();
    const scale = this.#widths[this.#level] / this.scene.width;
    const answer = await this.#fetch({ ...view, preview: true, scale });
    if (!answer) return;
    this.#present(answer.picture, "preview");
    this.report("Preview; rendering the full picture…");
    this.#adapt(performance.now() - start);
  }

  async #refine(view) {
    const start = performance.now();
    const answer = await this.#fetch(view);
    if (!answer || view !== this.#view) return;
    this.#present(answer.picture, "full");
    const seconds = ((performance.now() - start) / 1000).toFixed(2);
    const { psnr } = answer.facts;
    const score = psnr === undefined ? "" : `; ${psnr.toFixed(1)} dB against the photo`;
    this.report(`${answer.picture.width} × ${answer.picture.height} in ${seconds} s${score}`);
  }

  async #fetch(fields) {
    const response = await ask("render", { ...fields, client: this.#client });
    if (response.status === 204) return null; // a newer request took its place
    const picture = await createImageBitmap(await response.blob());
    return { picture, facts: JSON.parse(response.headers.get("Pyfoe-Facts")) };
  }

  /** Go by the median of five, since a frame that waited for a depth map says nothing. */
  #adapt(milliseconds) {
    if (this.#recentTimes.push(milliseconds) < 5) return;
    const usual = this.#recentTimes.splice(0).sort((a, b) => a - b)[2];
    const change = (usual < PREVIEW_MS[0]) - (usual > PREVIEW_MS[1]);
    this.#level = Math.max(0, Math.min(this.#widths.length - 1, this.#level + change));
  }

  #present(picture, quality) {
    this.#picture?.close();
    this.#picture = picture;
    this.#draw();
    this.canvas.dataset.quality = quality;
    this.canvas.dataset.frames++;
  }

  #draw() {
    if (!this.#picture) return;
    const { width, height } = this.#photo ?? this.#picture;
    Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    context.drawImage(this.#picture, 0, 0, width, height);
    const edge = this.#photo ? Math.round(this.#split * width) : 0;
    if (!edge) return;
    context.drawImage(this.#photo, 0, 0, edge, height, 0, 0, edge, height);
    context.fillStyle = "white";
    context.fillRect(edge, 0, Math.ceil(width / 800), height);
  }
}
