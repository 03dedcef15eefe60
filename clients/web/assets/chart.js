import { html, part, svg } from "./dom.js";
import { formatSeconds, formatValue } from "./format.js";
import { morph } from "./morph.js";
import { Plot } from "./plot.js";
import { ask } from "./token.js";

/** @typedef {import("./plot.js").Curve} Curve */

const LEAST_DRAG = 8;

/**
 * The index of the value that is nearest to `target`.
 * @param {number[]} values
 * @param {number} target
 */
function nearest(values, target) {
  const distances = values.map((value) => Math.abs(value - target));
  return distances.indexOf(Math.min(...distances));
}

/** @param {Curve} curve */
function named(curve) {
  return [html("i", { class: `swatch colour-${curve.colour}` }), curve.label];
}

/** Fetches `data-source` while it is in view, and again whenever `data-version` changes. */
export class Chart extends HTMLElement {
  static observedAttributes = ["data-source", "data-version"];

  /** @type {Curve[]} */
  #curves = [];
  /** @type {Set<string>} */
  #hidden = new Set();
  /** @type {[number, number] | null} */
  #range = null;
  /** @type {Plot | null} */
  #plot = null;
  /** @type {number | null} The x whose values are shown. */
  #cursor = null;
  /** @type {number | null} The pixel where a drag began. */
  #anchor = null;
  #isLog = false;
  #isInView = false;
  #isStale = true;
  #isLoading = false;
  #area = part(".plot", this);

  constructor() {
    super();
    new IntersectionObserver(
      (entries) => {
        this.#isInView = entries[entries.length - 1].isIntersecting;
        this.#load();
      },
      { rootMargin: "600px" },
    ).observe(this);
    new ResizeObserver(() => this.#plot && this.#draw()).observe(this.#area);
    this.addEventListener("click", (event) => this.#press(/** @type {Element} */ (event.target)));
    this.#watchPointer();
    this.#area.addEventListener("keydown", (event) => this.#stepCursor(event));
    this.#area.addEventListener("blur", () => this.#point(null));
  }

  attributeChangedCallback() {
    this.#isStale = true;
    this.#load();
  }

  async #load() {
    if (!this.#isStale || !this.#isInView || this.#isLoading) {
      return;
    }
    this.#isStale = false;
    this.#isLoading = true;
    const range = this.#curves.every((curve) => curve.has_steps) && this.#range;
    const zoom = range ? `&first=${Math.floor(range[0])}&last=${Math.ceil(range[1])}` : "";
    try {
      /** @type {Curve[]} */
      const curves = await ask(this.dataset.source + zoom);
      const hasSteps = Boolean(range) || curves.some((curve) => curve.has_steps);
      // NaN and the infinities come as their names.
      this.#curves = curves
        .filter((curve) => curve.has_steps === hasSteps)
        .map((curve) => ({ ...curve, y: curve.y.map(Number) }));
      this.#draw();
    } catch (error) {
      part("output", this).textContent = "cannot be updated";
      part("output", this).title = String(error);
    }
    this.#isLoading = false;
    this.#load();
  }

  #draw() {
    const shown = this.#curves.filter((curve) => !this.#hidden.has(curve.label));
    const unit = this.dataset.unit ?? "";
    const { clientWidth: width, clientHeight: height } = this.#area;
    this.#plot = new Plot(shown, { width, height, unit, isLog: this.#isLog, range: this.#range });
    this.#area.replaceChildren(this.#plot.draw(), html("div", { class: "tip", hidden: "" }));
    const last = shown.length === 1 && !this.#range ? shown[0].y.at(-1) : undefined;
    part("output", this).textContent = last === undefined ? "" : formatValue(last, unit);
    part("[name=whole]", this).hidden = !this.#range;
    part("[name=log]", this).ariaPressed = String(this.#isLog);
    this.#drawLegend();
    this.#point(this.#cursor);
  }

  #drawLegend() {
    const curves = this.#curves;
    const isAlone = curves.length === 1 && curves[0].label === "rank 0";
    const entries = (isAlone ? [] : curves).map((curve) => {
      const pressed = String(!this.#hidden.has(curve.label));
      const attributes = { type: "button", "aria-pressed": pressed, "data-curve": curve.label };
      return html("button", attributes, ...named(curve));
    });
    const odd = new Set(curves.flatMap((curve) => curve.y.filter((y) => !Number.isFinite(y))));
    if (odd.size > 0) {
      entries.push(html("span", { class: "warning" }, `× ${[...odd].join(", ")}`));
    }
    if (curves.some((curve) => curve.is_thinned)) {
      entries.push(html("span", {}, curves[0].has_steps ? "Thinned; drag to zoom in" : "Thinned"));
    }
    morph(part(".legend", this), html("div", { class: "legend" }, ...entries));
  }

  /** @param {Element} target */
  #press(target) {
    const button = target.closest("button");
    const label = button?.dataset.curve;
    if (button?.name === "whole") {
      this.#zoom(null);
    } else if (button?.name === "log") {
      this.#isLog = !this.#isLog;
      this.#draw();
    } else if (label !== undefined) {
      if (!this.#hidden.delete(label)) {
        this.#hidden.add(label);
      }
      this.#draw();
    }
  }

  /** @param {[number, number] | null} range */
  #zoom(range) {
    this.#range = range;
    this.#draw();
    this.attributeChangedCallback();
  }

  #watchPointer() {
    const area = this.#area;
    const pixelOf = (/** @type {PointerEvent} */ event) =>
      event.clientX - area.getBoundingClientRect().left;
    area.addEventListener("pointerdown", (event) => {
      this.#anchor = event.pointerType === "mouse" && event.button === 0 ? pixelOf(event) : null;
      area.setPointerCapture(event.pointerId);
      this.#point(this.#plot?.xAt(pixelOf(event)) ?? null);
    });
    area.addEventListener("pointermove", (event) => {
      this.#point(this.#plot?.xAt(pixelOf(event)) ?? null);
    });
    area.addEventListener("pointerup", (event) => {
      const [anchor, plot] = [this.#anchor, this.#plot];
      this.#anchor = null;
      if (plot && anchor !== null && Math.abs(pixelOf(event) - anchor) >= LEAST_DRAG) {
        const ends = [plot.xAt(anchor), plot.xAt(pixelOf(event))];
        this.#zoom([Math.min(...ends), Math.max(...ends)]);
      }
    });
    area.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") {
        this.#point(null);
      }
    });
  }

  /** @param {KeyboardEvent} event */
  #stepCursor(event) {
    const all = [...new Set(this.#plot?.curves.flatMap((curve) => curve.x))].sort((a, b) => a - b);
    const now = this.#cursor === null ? all.length : nearest(all, this.#cursor);
    const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: all.length }[event.key];
    if (next !== undefined) {
      event.preventDefault();
      this.#point(all[Math.max(0, Math.min(next, all.length - 1))] ?? null);
    }
  }

  /**
   * Shows each curve's value at the point nearest to `target`.
   * @param {number | null} target
   */
  #point(target) {
    this.#cursor = target;
    const plot = this.#plot;
    if (!plot) {
      return;
    }
    const [cursor, tip] = [part(".cursor", this), part(".tip", this)];
    const all = plot.curves.flatMap((curve) => curve.x);
    cursor.replaceChildren();
    tip.hidden = target === null || all.length === 0;
    if (target === null || all.length === 0) {
      return;
    }
    const x = all[nearest(all, target)];
    const across = plot.pixelOfX(x);
    cursor.append(svg("line", { x1: across, x2: across, y1: 0, y2: plot.bottom }));
    if (this.#anchor !== null) {
      const [left, right] = [this.#anchor, plot.pixelOfX(target)].sort((a, b) => a - b);
      cursor.append(svg("rect", { x: left, width: right - left, height: plot.bottom }));
    }
    const title = plot.axis === "time" ? formatSeconds(x) : `step ${x.toLocaleString()}`;
    tip.replaceChildren(html("span", {}, title));
    for (const curve of plot.curves.filter((one) => one.x[0] <= x && x <= Math.max(...one.x))) {
      const index = nearest(curve.x, x);
      const y = curve.y[index];
      tip.append(html("span", {}, ...named(curve)), html("b", {}, formatValue(y, plot.view.unit)));
      if (plot.canPlace(y)) {
        const centre = { cx: plot.pixelOfX(curve.x[index]), cy: plot.pixelOfY(y) };
        cursor.append(svg("circle", { class: `colour-${curve.colour}`, r: 4, ...centre }));
      }
    }
    const left = across > plot.view.width / 2 ? across - tip.offsetWidth - 12 : across + 12;
    tip.style.left = `${Math.max(0, left)}px`;
  }
}
