// A sweep's three figures. They show the same trials, so pointing at one marks it in all.

import { Coordinates, LEAST_AXIS_GAP } from "./coordinates.js";
import { html, part, svg } from "./dom.js";
import { morph } from "./morph.js";
import { ask } from "./token.js";
import { describe, distanceTo, drawTrial } from "./trial_marks.js";
import { curvesFigure, progressFigure } from "./trial_plots.js";

/** @typedef {import("./trial_plots.js").Trial} Trial */
/** @typedef {import("./trial_plots.js").Search} Search */
/** @typedef {import("./trial_plots.js").Figure} Figure */
/** @typedef {import("./trial_plots.js").Pixel} Pixel */

/** From the front of a figure to its back. */
const KINDS = ["unfinished", "succeeded", "failed", "stopped"];
const REACH = 16;
const LEAST_RANGE = 0.015;

/**
 * Scores that span orders of magnitude cannot be told apart on a linear scale.
 * @param {Search} search
 */
function suitsLogScale({ trials, maximises }) {
  const scores = trials.flatMap((trial) => trial.score ?? []);
  return !maximises && Math.min(...scores) > 0 && Math.max(...scores) > 20 * Math.min(...scores);
}

/** @param {HTMLElement} area @param {PointerEvent} event @returns {Pixel} */
function pixelIn(area, event) {
  const { left, top } = area.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** Fetches `data-source`, and again whenever `data-version` changes. */
export class Sweep extends HTMLElement {
  static observedAttributes = ["data-version"];

  /** @type {Search | null} */
  #search = null;
  /** @type {Trial[]} Those that the legend and the ranges leave, the best first. */
  #shown = [];
  /** @type {Map<HTMLElement, Figure>} */
  #figures = new Map();
  /** @type {Coordinates | null} */
  #coordinates = null;
  /** @type {Set<string>} */
  #hiddenKinds = new Set();
  /** @type {Map<number, number[]>} */
  #ranges = new Map();
  /** @type {{axis: number, from: number} | null} */
  #drag = null;
  /** @type {{id: number, area?: HTMLElement, pixel?: Pixel} | null} */
  #pointed = null;
  /** @type {boolean | null} Null until the user chooses. */
  #isLog = null;
  #isStale = true;
  #isLoading = false;

  constructor() {
    super();
    new ResizeObserver(() => this.#draw()).observe(part("header", this));
    part("header", this).addEventListener("click", (event) =>
      this.#press(/** @type {Element} */ (event.target)),
    );
    for (const id of ["#progress", "#trial-curves", "#coordinates"]) {
      this.#watch(part(`${id} .plot`, this));
    }
    this.#watchDrags(part("#coordinates .plot", this));
    const leaders = part("#leaders");
    leaders.addEventListener("pointerover", (event) => {
      const row = /** @type {Element} */ (event.target).closest("tr");
      this.#point({ id: Number(row?.dataset.trial) });
    });
    leaders.addEventListener("pointerleave", () => this.#point(null));
  }

  attributeChangedCallback() {
    this.#isStale = true;
    this.#load();
  }

  async #load() {
    if (!this.#isStale || this.#isLoading) {
      return;
    }
    this.#isStale = false;
    this.#isLoading = true;
    try {
      this.#search = await ask(String(this.dataset.source));
      this.#draw();
    } catch (error) {
      part("output", this).textContent = `cannot be updated: ${error}`;
    }
    this.#isLoading = false;
    this.#load();
  }

  #draw() {
    const search = this.#search;
    if (!search) {
      return;
    }
    const isLog = this.#isLog ?? suitsLogScale(search);
    const [progress, curves, parallel] = /** @type {NodeListOf<HTMLElement>} */ (
      this.querySelectorAll(".plot")
    );
    part("#trial-curves", this).hidden = search.trials.every(({ curve }) => curve.x.length === 0);
    parallel.style.minWidth = `${(search.axes.length + 1) * LEAST_AXIS_GAP}px`;
    const frameOf = (/** @type {HTMLElement} */ area) => ({
      width: area.clientWidth,
      height: area.clientHeight,
      isLog,
      maximises: search.maximises,
    });
    const coordinates = new Coordinates(search, frameOf(parallel));
    const isInRanges = (/** @type {Trial} */ trial) =>
      [...this.#ranges].every(([axis, [low, high]]) => {
        const place = coordinates.axes[axis]?.place(trial);
        return place >= low && place <= high;
      });
    this.#coordinates = coordinates;
    this.#shown = search.trials
      .filter((trial) => !this.#hiddenKinds.has(trial.kind) && isInRanges(trial))
      .sort(
        (one, other) =>
          Number(other.place === 1) - Number(one.place === 1) ||
          KINDS.indexOf(one.kind) - KINDS.indexOf(other.kind) ||
          one.place - other.place,
      );
    this.#drawFigure(progress, progressFigure(search, frameOf(progress)));
    this.#drawFigure(
      curves,
      curvesFigure(search, frameOf(curves)) ?? { below: [], above: [], lines: new Map() },
    );
    this.#drawFigure(parallel, coordinates.figure(this.#ranges));
    this.#drawHeader(search, isLog);
    this.#point(this.#pointed);
  }

  /** @param {HTMLElement} area @param {Figure} figure */
  #drawFigure(area, figure) {
    const trials = this.#shown
      .toReversed()
      .map((trial) => drawTrial(trial, figure.lines.get(trial) ?? [], figure));
    const layers = [svg("g", { class: "trials" }, ...trials), svg("g", { class: "pointed" })];
    area.replaceChildren(svg("svg", {}, ...figure.below, ...layers, ...figure.above));
    this.#figures.set(area, figure);
  }

  /** @param {Search} search @param {boolean} isLog */
  #drawHeader({ trials, count }, isLog) {
    const kinds = KINDS.filter((kind) => trials.some((trial) => trial.kind === kind));
    const entries = kinds.map((kind) => {
      const pressed = String(!this.#hiddenKinds.has(kind));
      const swatch = html("i", { class: `swatch trial-${kind}` });
      return html(
        "button",
        { type: "button", "aria-pressed": pressed, "data-kind": kind },
        swatch,
        kind,
      );
    });
    if (trials.some((trial) => trial.place === 1)) {
      entries.unshift(html("span", {}, html("i", { class: "swatch trial-best" }), "best"));
    }
    morph(part(".legend", this), html("div", { class: "legend" }, ...entries));
    const shown = this.#shown.length;
    part("output", this).textContent =
      shown < count ? `${shown} of ${count.toLocaleString()} are drawn` : "";
    part("[name=whole]", this).hidden = this.#ranges.size === 0;
    part("[name=log]", this).ariaPressed = String(isLog);
  }

  /** @param {Element} target */
  #press(target) {
    const button = target.closest("button");
    const kind = button?.dataset.kind;
    if (button?.name === "whole") {
      this.#ranges.clear();
    } else if (button?.name === "log") {
      this.#isLog = button.ariaPressed !== "true";
    } else if (kind && !this.#hiddenKinds.delete(kind)) {
      this.#hiddenKinds.add(kind);
    }
    this.#draw();
  }

  /** @param {HTMLElement} area */
  #watch(area) {
    const open = () => this.#pointed && location.assign(`/tasks/${this.#pointed.id}`);
    area.addEventListener("pointermove", (event) => this.#pointNear(area, pixelIn(area, event)));
    area.addEventListener(
      "pointerleave",
      (event) => event.pointerType === "mouse" && this.#point(null),
    );
    area.addEventListener("blur", () => this.#point(null));
    area.addEventListener("pointerup", (event) => {
      this.#pointNear(area, pixelIn(area, event));
      // A finger cannot hover, so its tap only points.
      if (event.pointerType === "mouse" && event.button === 0) {
        open();
      }
    });
    area.addEventListener("keydown", (event) => {
      const now = this.#shown.findIndex((trial) => trial.id === this.#pointed?.id);
      const next = { ArrowLeft: now - 1, ArrowRight: now + 1 }[event.key];
      if (event.key === "Enter") {
        open();
      } else if (next !== undefined && this.#shown[next]) {
        event.preventDefault();
        this.#point({ id: this.#shown[next].id, area, pixel: [0, 0] });
      }
    });
  }

  /** @param {HTMLElement} area */
  #watchDrags(area) {
    area.addEventListener("pointerdown", (event) => {
      const [x, y] = pixelIn(area, event);
      const axis = this.#coordinates?.axisAt(x) ?? -1;
      if (this.#coordinates && axis >= 0 && event.pointerType === "mouse" && event.button === 0) {
        this.#drag = { axis, from: this.#coordinates.placeAt(y) };
        area.setPointerCapture(event.pointerId);
      }
    });
    const follow = (/** @type {PointerEvent} */ event) => {
      if (this.#drag && this.#coordinates) {
        const { axis, from } = this.#drag;
        const to = this.#coordinates.placeAt(pixelIn(area, event)[1]);
        this.#ranges.set(axis, [Math.min(from, to), Math.max(from, to)]);
        if (Math.abs(to - from) < LEAST_RANGE) {
          this.#ranges.delete(axis);
        }
        this.#draw();
      }
    };
    area.addEventListener("pointermove", follow);
    area.addEventListener("pointerup", (event) => {
      follow(event);
      this.#drag = null;
    });
  }

  /** @param {HTMLElement} area @param {Pixel} pixel */
  #pointNear(area, pixel) {
    const lines = this.#figures.get(area)?.lines;
    const distances = this.#shown.map((trial) => distanceTo(pixel, lines?.get(trial) ?? []));
    const least = Math.min(...distances);
    const isNear = least <= REACH && !this.#drag;
    this.#point(isNear ? { id: this.#shown[distances.indexOf(least)].id, area, pixel } : null);
  }

  /** @param {{id: number, area?: HTMLElement, pixel?: Pixel} | null} pointed */
  #point(pointed) {
    const trial = this.#shown.find(({ id }) => id === pointed?.id);
    this.#pointed = trial ? pointed : null;
    for (const [area, figure] of this.#figures) {
      const marked = trial ? [drawTrial(trial, figure.lines.get(trial) ?? [], figure)] : [];
      part(".pointed", area).replaceChildren(...marked);
      area.classList.toggle("has-pointed", trial !== undefined);
    }
    const tip = part(".tip", this);
    tip.hidden = !(trial && pointed?.area);
    if (trial && this.#search && pointed?.area && pointed.pixel) {
      tip.replaceChildren(...describe(trial, this.#search));
      const [inner, outer] = [pointed.area.getBoundingClientRect(), this.getBoundingClientRect()];
      const [x, y] = [
        pointed.pixel[0] + inner.left - outer.left,
        pointed.pixel[1] + inner.top - outer.top,
      ];
      tip.style.left = `${Math.max(0, x > outer.width / 2 ? x - tip.offsetWidth - 16 : x + 16)}px`;
      tip.style.top = `${Math.max(0, Math.min(y + 16, outer.height - tip.offsetHeight))}px`;
    }
  }
}
