// Draws curves with their axes.

import { svg } from "./dom.js";
import { formatSeconds, formatValue } from "./format.js";
import { linearScale, logScale } from "./scale.js";

/**
 * @typedef {object} Curve
 * @property {string} label
 * @property {number} colour
 * @property {"step" | "time"} axis
 * @property {boolean} has_steps Whether a range of x can be fetched. Samples count seconds as steps.
 * @property {boolean} is_thinned
 * @property {number[]} x
 * @property {number[]} y
 */

/**
 * @typedef {object} View
 * @property {number} width
 * @property {number} height
 * @property {string} unit
 * @property {boolean} isLog
 * @property {[number, number] | null} range Of x, when it is zoomed in.
 * @property {import("./scale.js").Scale} [yScale] In place of one that fits all the values.
 */

const TOP = 10;
const RIGHT = 8;
const BOTTOM = 34;
const LETTER_WIDTH = 6.6;

/** @param {number[]} values */
function extent(values) {
  return values.length > 0 ? [Math.min(...values), Math.max(...values)] : [1, 1];
}

export class Plot {
  /**
   * @param {Curve[]} curves All with the same axis.
   * @param {View} view
   */
  constructor(curves, view) {
    this.view = view;
    this.axis = curves[0]?.axis ?? "step";
    const [first, last] = view.range ?? extent(curves.flatMap((curve) => curve.x));
    const isInView = (/** @type {number} */ x) => x >= first && x <= last;
    this.curves = curves.map((curve) => ({
      ...curve,
      x: curve.x.filter(isInView),
      y: curve.y.filter((_, index) => isInView(curve.x[index])),
    }));

    const values = this.curves.flatMap((curve) => curve.y).filter((y) => this.canPlace(y));
    const [least, most] = extent(values);
    const fitted = view.isLog
      ? logScale(least, most)
      : linearScale(view.unit ? 0 : least, view.unit === "percent" ? Math.max(most, 100) : most, {
          unit: view.unit,
          count: 5,
          widens: true,
        });
    this.yScale = view.yScale ?? fitted;
    this.labels = this.yScale.ticks.map((tick) => formatValue(tick, view.unit, 8));
    this.left = 10 + LETTER_WIDTH * Math.max(2, ...this.labels.map((label) => label.length));
    this.right = view.width - RIGHT;
    this.bottom = view.height - BOTTOM;
    const count = Math.max(2, Math.floor((this.right - this.left) / 56));
    this.xScale = linearScale(first, last, { unit: this.axis, count, widens: false });
  }

  /** @param {number} y */
  canPlace(y) {
    return Number.isFinite(y) && (y > 0 || !this.view.isLog);
  }

  /** @param {number} x */
  pixelOfX(x) {
    return this.left + this.xScale.place(x) * (this.right - this.left);
  }

  /** @param {number} y */
  pixelOfY(y) {
    return this.bottom - this.yScale.place(y) * (this.bottom - TOP);
  }

  /** @param {number} pixel */
  xAt(pixel) {
    const share = Math.min(1, Math.max(0, (pixel - this.left) / (this.right - this.left)));
    return this.xScale.low + share * (this.xScale.high - this.xScale.low);
  }

  draw() {
    const curves = this.curves.map((curve) => this.drawCurve(curve));
    return svg("svg", {}, ...this.drawAxes(), ...curves, svg("g", { class: "cursor" }));
  }

  drawAxes() {
    const { left, right, bottom } = this;
    const rows = this.yScale.ticks.flatMap((tick, index) => {
      const y = Math.round(this.pixelOfY(tick)) + 0.5;
      return [
        svg("line", { class: "rule", x1: left, x2: right, y1: y, y2: y }),
        svg("text", { x: left - 7, y: y + 4, "text-anchor": "end" }, this.labels[index]),
      ];
    });
    const inThousands = this.xScale.ticks.every((tick) => tick % 1000 === 0);
    const stepLabel = (/** @type {number} */ step) =>
      inThousands && step > 0 && step < 1e4 ? `${step / 1000}k` : formatValue(step, "", 8);
    const columns = this.xScale.ticks.flatMap((tick) => {
      const x = Math.round(this.pixelOfX(tick)) + 0.5;
      const label = this.axis === "time" ? formatSeconds(tick) : stepLabel(tick);
      const anchor = x > right - 12 ? "end" : "middle";
      return [
        svg("line", { class: "rule", x1: x, x2: x, y1: bottom, y2: bottom + 5 }),
        svg("text", { x, y: bottom + 17, "text-anchor": anchor }, label),
      ];
    });
    const title = svg("text", { x: right, y: bottom + 31, "text-anchor": "end" }, this.axis);
    return [...rows, ...columns, title];
  }

  /**
   * A value that is not finite breaks the line, and is a cross at the top, or for -∞ the bottom.
   * @param {Curve} curve
   */
  drawCurve({ x, y, colour }) {
    let line = "";
    let crosses = "";
    const dots = [];
    for (const [index, value] of y.entries()) {
      const across = this.pixelOfX(x[index]).toFixed(1);
      if (this.canPlace(value)) {
        const up = this.pixelOfY(value).toFixed(1);
        const isJoined = this.canPlace(y[index - 1]);
        line += `${isJoined ? "L" : "M"}${across},${up}`;
        if (index === y.length - 1 || !(isJoined || this.canPlace(y[index + 1]))) {
          dots.push(svg("circle", { cx: across, cy: up, r: 2.5 }));
        }
      } else if (!Number.isFinite(value)) {
        crosses += `M${across},${value < 0 ? this.bottom : TOP}m-3,-3l6,6m0,-6l-6,6`;
      }
    }
    const path = svg("path", { class: "curve", d: line });
    const marks = crosses ? [svg("path", { class: "not-finite", d: crosses })] : [];
    return svg("g", { class: `colour-${colour}` }, path, ...dots, ...marks);
  }
}
