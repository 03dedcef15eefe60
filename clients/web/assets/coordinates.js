// Parallel coordinates: an axis for each of a sweep's parameters and one for the score.

import { svg } from "./dom.js";
import { formatValue } from "./format.js";
import { linearScale, scoreScale, tightLogScale } from "./scale.js";
import { within } from "./trial_plots.js";

/** @typedef {import("./trial_plots.js").Trial} Trial */
/** @typedef {import("./trial_plots.js").Search} Search */
/** @typedef {import("./trial_plots.js").Pixel} Pixel */

/**
 * @typedef {object} Axis
 * @property {string} name
 * @property {string} kind
 * @property {[string, number][]} ticks Each label with its place.
 * @property {(trial: Trial) => number} place From 0 to 1, or NaN.
 */

const TOP = 40;
const BOTTOM = 12;
const SIDE = 64;
const MOST_LABELS = 12;
const LETTER_WIDTH = 7;
export const LEAST_AXIS_GAP = 104;

/** @param {import("./scale.js").Scale} scale @param {(trial: Trial) => unknown} read */
function numeric(scale, read) {
  return {
    ticks: scale.ticks.map(
      (tick) => /** @type {[string, number]} */ ([formatValue(tick, "", 8), scale.place(tick)]),
    ),
    place: (/** @type {Trial} */ trial) => scale.place(within(scale, Number(read(trial) ?? NaN))),
  };
}

/** @param {string[]} listed @param {Trial[]} trials @param {number} index */
function categorical(listed, trials, index) {
  // A job may respell a choice, so the trials say which there are, and the space only their order.
  const seen = [...new Set(trials.flatMap((trial) => trial.values[index] ?? []))];
  seen.sort((one, other) => listed.indexOf(one) - listed.indexOf(other));
  const choices = seen.every((value) => listed.includes(value)) ? listed : seen;
  const places = new Map(choices.map((value, at) => [value, (at + 0.5) / choices.length]));
  const stride = Math.ceil(choices.length / MOST_LABELS);
  return {
    ticks: [...places].filter((_, at) => at % stride === 0),
    place: (/** @type {Trial} */ trial) => places.get(String(trial.values[index])) ?? NaN,
  };
}

/** @param {Search} search @param {number} index @returns {Axis} */
function parameterAxis({ axes, trials }, index) {
  const { name, range, choices } = axes[index];
  const [, kind = "choice", inside] = /^\s*(\w+)\s*\((.*)\)\s*$/.exec(range) ?? [];
  const words = inside?.split(",").map((word) => word.trim()) ?? choices;
  // The space may have been edited since the first trials.
  const numbers = [...words, ...trials.flatMap((trial) => trial.values[index] ?? [])].map(Number);
  if (kind === "choice" || !numbers.every(Number.isFinite)) {
    return { name, kind: "choice", ...categorical(words, trials, index) };
  }
  const [least, most] = [Math.min(...numbers), Math.max(...numbers)];
  const scale =
    kind === "log" && least > 0
      ? tightLogScale(least, most)
      : linearScale(least, most, { unit: kind === "int" ? "step" : "", count: 7, widens: false });
  return { name, kind, ...numeric(scale, (trial) => trial.values[index]) };
}

export class Coordinates {
  /** @param {Search} search @param {import("./trial_plots.js").Frame} frame */
  constructor(search, frame) {
    const scores = scoreScale(
      search.trials.flatMap((trial) => trial.score ?? []),
      frame,
    );
    const kind = search.maximises ? "higher is better" : "lower is better";
    /** @type {Axis[]} */
    this.axes = search.axes.map((_, index) => parameterAxis(search, index));
    this.axes.push({ name: search.metric, kind, ...numeric(scores, (trial) => trial.score) });
    this.trials = search.trials;
    this.gap = (frame.width - 2 * SIDE) / Math.max(1, this.axes.length - 1);
    this.height = frame.height - TOP - BOTTOM;
  }

  /** @param {number} index @param {number} place @returns {Pixel} */
  pixelOf(index, place) {
    return [Math.round(SIDE + index * this.gap) + 0.5, TOP + (1 - place) * this.height];
  }

  /**
   * The index of the axis under a pixel, or -1.
   * @param {number} x
   */
  axisAt(x) {
    return this.axes.findIndex((_, index) => Math.abs(this.pixelOf(index, 0)[0] - x) <= 14);
  }

  /** @param {number} y */
  placeAt(y) {
    return Math.min(1, Math.max(0, 1 - (y - TOP) / this.height));
  }

  /**
   * @param {Map<number, number[]>} ranges Of places, by the index of their axis.
   * @returns {import("./trial_plots.js").Figure}
   */
  figure(ranges) {
    const lineOf = (/** @type {Trial} */ trial) =>
      this.axes
        .map((axis, index) => this.pixelOf(index, axis.place(trial)))
        .filter(([, y]) => Number.isFinite(y));
    return {
      below: [],
      lines: new Map(this.trials.map((trial) => [trial, lineOf(trial)])),
      above: this.axes.map((_, index) => this.#drawAxis(index, ranges.get(index))),
    };
  }

  /** @param {number} index @param {number[] | undefined} range */
  #drawAxis(index, range) {
    const { name, kind, ticks } = this.axes[index];
    const [x, bottom] = this.pixelOf(index, 0);
    const isLast = index === this.axes.length - 1;
    const cut = (/** @type {string} */ text, /** @type {number} */ room) => {
      const letters = [...text];
      const most = Math.floor(room / LETTER_WIDTH);
      return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
    };
    const isOuter = isLast || index === 0;
    const labels = ticks.flatMap(([label, place]) => {
      const [, y] = this.pixelOf(index, place);
      const side = isLast ? { x: x + 8 } : { x: x - 8, "text-anchor": "end" };
      return [
        svg("line", { x1: x - 3, x2: x + 3, y1: y, y2: y }),
        svg("text", { ...side, y: y + 4 }, cut(label, isOuter ? SIDE : this.gap - 16)),
      ];
    });
    const ends = range?.map((place) => this.pixelOf(index, place)[1]);
    return svg(
      "g",
      { class: "axis" },
      svg(
        "text",
        { class: "name", x, y: 13, "text-anchor": "middle" },
        cut(name, Math.min(this.gap, isOuter ? 2 * SIDE : Infinity)),
      ),
      svg("text", { x, y: 27, "text-anchor": "middle" }, kind),
      svg("line", { x1: x, x2: x, y1: TOP, y2: bottom }),
      ...labels,
      ...(ends
        ? [
            svg("rect", {
              class: "range",
              x: x - 7,
              y: ends[1],
              width: 14,
              height: ends[0] - ends[1],
              rx: 3,
            }),
          ]
        : []),
      svg("rect", { class: "grip", x: x - 14, y: TOP - 6, width: 28, height: this.height + 12 }),
    );
  }
}
