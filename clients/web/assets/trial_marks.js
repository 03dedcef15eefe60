// One trial in a figure, and in the tip.

import { html, svg } from "./dom.js";
import { formatValue } from "./format.js";

/** @typedef {import("./trial_plots.js").Trial} Trial */
/** @typedef {import("./trial_plots.js").Search} Search */
/** @typedef {import("./trial_plots.js").Figure} Figure */
/** @typedef {import("./trial_plots.js").Pixel} Pixel */

/** @param {Pixel} pixel @param {Pixel[]} line */
export function distanceTo([x, y], line) {
  const distances = line.map(([toX, toY], index) => {
    const [fromX, fromY] = line[Math.max(0, index - 1)];
    const [across, down] = [toX - fromX, toY - fromY];
    const share = ((x - fromX) * across + (y - fromY) * down) / (across ** 2 + down ** 2) || 0;
    const along = Math.min(1, Math.max(0, share));
    return Math.hypot(fromX + along * across - x, fromY + along * down - y);
  });
  return Math.min(...distances);
}

/** @param {Trial} trial */
function classOf(trial) {
  return `trial-${trial.place === 1 ? "best" : trial.kind}`;
}

/** @param {Trial} trial @param {Pixel[]} line @param {Figure} figure */
export function drawTrial(trial, line, figure) {
  const group = svg("g", { class: classOf(trial), "data-trial": trial.id });
  if (trial.place > 0) {
    // The better, the stronger.
    group.setAttribute("stroke-opacity", String(0.25 + 0.75 * 0.85 ** (trial.place - 1)));
  }
  const end = line.at(-1);
  if (line.length > 1) {
    const points = line.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`);
    group.append(svg("path", { d: `M${points.join("L")}` }));
  }
  if (end && (line.length === 1 || figure.marksEnds)) {
    const radius = (figure.marksEnds ? 2.2 : 3.2) + (trial.place === 1 ? 1.6 : 0);
    group.append(svg("circle", { cx: end[0], cy: end[1], r: radius }));
  }
  return group;
}

/** @param {Trial} trial @param {Search} search */
export function describe(trial, { metric, axes }) {
  const row = (/** @type {string} */ name, /** @type {string} */ value) => [
    html("span", {}, name),
    html("b", {}, value),
  ];
  const standing = trial.place > 0 ? `number ${trial.place}` : trial.status;
  return [
    html(
      "span",
      {},
      html("i", { class: `swatch ${classOf(trial)}` }),
      `Task ${trial.id}, ${standing}`,
    ),
    ...row(metric, trial.score === null ? "–" : formatValue(trial.score)),
    ...axes.flatMap(({ name }, index) => row(name, trial.values[index] ?? "–")),
    ...(trial.reason ? [html("p", { class: "sentence" }, trial.reason)] : []),
  ];
}
