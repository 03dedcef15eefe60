// A sweep's best score over time, and its trials' curves.

import { svg } from "./dom.js";
import { Plot } from "./plot.js";
import { scoreScale } from "./scale.js";

/**
 * @typedef {object} Trial
 * @property {number} id
 * @property {string} kind "succeeded", "unfinished", "stopped" or "failed".
 * @property {string} status
 * @property {string} reason
 * @property {number} place From 1, among those that can win; else 0.
 * @property {number | null} score
 * @property {number | null} ended Seconds after the sweep's start.
 * @property {(string | null)[]} values One for each axis.
 * @property {import("./plot.js").Curve} curve
 */

/**
 * @typedef {object} Search
 * @property {string} metric
 * @property {boolean} maximises
 * @property {number} elapsed
 * @property {number[]} rungs
 * @property {number} count Of all its trials, of which `trials` may be a part.
 * @property {{name: string, range: string, choices: string[]}[]} axes
 * @property {Trial[]} trials
 */

/** @typedef {{width: number, height: number, isLog: boolean, maximises: boolean}} Frame */
/** @typedef {[number, number]} Pixel */

/**
 * @typedef {object} Figure
 * @property {Element[]} below
 * @property {Element[]} above
 * @property {Map<Trial, Pixel[]>} lines A single pixel is a dot.
 * @property {boolean} [marksEnds]
 */

/**
 * @param {"step" | "time"} axis
 * @param {number[]} xs
 * @param {number[]} ys
 * @param {Frame} frame
 */
function axesFor(axis, xs, ys, frame) {
  const empty = { axis, label: "", colour: 0, has_steps: false, is_thinned: false, x: [], y: [] };
  /** @type {[number, number]} */
  const range = [Math.min(...xs), Math.max(...xs)];
  return new Plot([empty], { ...frame, unit: "", range, yScale: scoreScale(ys, frame) });
}

/**
 * What lies beyond the scale is drawn at its edge.
 * @param {import("./scale.js").Scale} scale
 * @param {number} value
 */
export function within(scale, value) {
  return Math.min(Math.max(value, scale.low), scale.high);
}

/** @param {Plot} plot @param {number} x @param {number} y @returns {Pixel} */
function pixelOf(plot, x, y) {
  return [plot.pixelOfX(x), plot.pixelOfY(within(plot.yScale, y))];
}

/** @param {Search} search @param {Frame} frame @returns {Figure} */
export function progressFigure({ trials, elapsed }, frame) {
  const ended = trials
    .filter((trial) => trial.ended !== null && trial.score !== null)
    .sort((one, other) => Number(one.ended) - Number(other.ended));
  const times = [0, elapsed, ...ended.map((trial) => Number(trial.ended))];
  const plot = axesFor(
    "time",
    times,
    ended.map((trial) => Number(trial.score)),
    frame,
  );
  /** @type {Figure["lines"]} */
  const lines = new Map();
  let best = Infinity;
  let steps = "";
  for (const trial of ended) {
    const [x, y] = pixelOf(plot, Number(trial.ended), Number(trial.score));
    lines.set(trial, [[x, y]]);
    if (trial.place > 0 && trial.place < best) {
      best = trial.place;
      steps += steps ? `H${x}V${y}` : `M${x},${y}`;
    }
  }
  const record = steps ? [svg("path", { class: "record", d: `${steps}H${plot.right}` })] : [];
  return { below: plot.drawAxes(), lines, above: record };
}

/** @param {Search} search @param {Frame} frame @returns {Figure | null} */
export function curvesFigure({ trials, rungs }, frame) {
  const reported = trials.filter(({ curve }) => curve.x.length > 0);
  const axis = reported.some(({ curve }) => curve.axis === "step") ? "step" : "time";
  const drawn = reported.filter(({ curve }) => curve.axis === axis);
  if (drawn.length === 0) {
    return null;
  }
  const xs = drawn.flatMap(({ curve }) => [curve.x[0], Number(curve.x.at(-1))]);
  // Each curve's two ends, so that the long ones do not push the stopped ones off the scale.
  const ends = drawn.flatMap(({ curve }) => [curve.y[0], curve.y.at(-1)]).map(Number);
  const all = drawn.flatMap(({ curve }) => curve.y.map(Number)).filter(Number.isFinite);
  const plot = axesFor(
    axis,
    xs,
    [...ends, frame.maximises ? Math.max(...all) : Math.min(...all)],
    frame,
  );
  /** @type {Figure["lines"]} */
  const lines = new Map();
  for (const trial of drawn) {
    const { x, y } = trial.curve;
    lines.set(
      trial,
      y.flatMap((value, index) => (Number.isFinite(value) ? [pixelOf(plot, x[index], value)] : [])),
    );
  }
  const rules = rungs
    .filter((step) => axis === "step" && step > plot.xScale.low && step <= plot.xScale.high)
    .map((step) => Math.round(plot.pixelOfX(step)) + 0.5)
    .map((x) => svg("line", { class: "rung", x1: x, x2: x, y1: 4, y2: plot.bottom }));
  return { below: [...plot.drawAxes(), ...rules], lines, above: [], marksEnds: true };
}
