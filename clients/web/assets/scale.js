// Axes: which values get a tick, and where a value goes.

/**
 * @typedef {object} Scale
 * @property {number[]} ticks
 * @property {(value: number) => number} place From 0 to 1.
 * @property {number} low
 * @property {number} high
 */

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/**
 * The round step that is at least `least`.
 * @param {number} least
 * @param {string} unit "bytes", "time", "step", or anything else.
 * @returns {number}
 */
function roundStep(least, unit) {
  if (unit === "bytes") {
    return 2 ** Math.ceil(Math.log2(least));
  }
  if (unit === "time" && least > 1) {
    return TIME_STEPS.find((step) => step >= least) ?? 86400 * roundStep(least / 86400, "step");
  }
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  return unit === "step" ? Math.max(1, step) : step;
}

/**
 * @param {number} least
 * @param {number} most
 * @param {{unit: string, count: number, widens: boolean}} options `widens` puts the ends on ticks.
 * @returns {Scale}
 */
export function linearScale(least, most, { unit, count, widens }) {
  const isFlat = most - least <= Math.abs(most) * 1e-12;
  const slack = isFlat ? (widens && Math.abs(most) / 10) || 1 : 0;
  let low = least === 0 ? 0 : least - slack;
  let high = most + slack;
  // Divided first, as the difference of two huge values would overflow.
  const step = roundStep(high / count - low / count, unit);
  if (widens) {
    low = Math.max(Math.floor(low / step) * step, -Number.MAX_VALUE);
    high = Math.min(Math.ceil(high / step) * step, Number.MAX_VALUE);
  }
  const first = Math.ceil(low / step - 1e-9);
  const ticks = Array.from({ length: count + 3 }, (_, index) => (first + index) * step);
  return {
    low,
    high,
    ticks: ticks.filter((tick) => tick <= high + step * 1e-9),
    place: (value) => (value / 2 - low / 2) / (high / 2 - low / 2),
  };
}

/**
 * @param {number} least Above 0.
 * @param {number} most
 * @returns {Scale}
 */
export function logScale(least, most) {
  const first = Math.floor(Math.log10(least));
  const last = Math.max(first + 1, Math.ceil(Math.log10(most)));
  const powers = linearScale(first, last, { unit: "step", count: 5, widens: false });
  return {
    low: 10 ** first,
    high: 10 ** last,
    ticks: powers.ticks.map((power) => 10 ** power),
    place: (value) => powers.place(Math.log10(value)),
  };
}

/**
 * From `least` to `most` exactly, with ticks between the powers of ten if those are few.
 * @param {number} least Above 0.
 * @param {number} most
 * @returns {Scale}
 */
export function tightLogScale(least, most) {
  const [low, high] = least < most ? [least, most] : [least / 2, most * 2];
  const [first, last] = [Math.log10(low), Math.log10(high)];
  const powers = linearScale(Math.floor(first), last, { unit: "step", count: 7, widens: false });
  const factors = last - first < 2.5 ? [1, 2, 5] : [1];
  const round = powers.ticks
    .flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)))
    .filter((tick) => tick >= low && tick <= high);
  return {
    low,
    high,
    ticks:
      round.length > 2
        ? round
        : linearScale(low, high, { unit: "", count: 5, widens: false }).ticks,
    place: (value) => (Math.log10(value) - first) / (last - first),
  };
}

/**
 * Leaves out values that lie so far on the bad side that they would flatten the rest.
 * @param {number[]} values
 * @param {{isLog: boolean, maximises: boolean}} options
 * @returns {Scale}
 */
export function scoreScale(values, { isLog, maximises }) {
  const badness = (/** @type {number} */ value) =>
    (isLog ? Math.log10(value) : value) * (maximises ? -1 : 1);
  const sorted = values
    .filter((value) => Number.isFinite(badness(value)))
    .sort((a, b) => badness(a) - badness(b));
  const [best, usual] = [sorted[0] ?? 1, sorted[Math.floor((sorted.length - 1) * 0.9)] ?? 1];
  const limit = badness(usual) + 3 * (badness(usual) - badness(best) || Infinity);
  const worst = sorted.findLast((value) => badness(value) <= limit) ?? best;
  const [least, most] = maximises ? [worst, best] : [best, worst];
  const margin = (most / least) ** 0.04;
  const scale = isLog
    ? tightLogScale(least / margin, most * margin)
    : linearScale(least, most, { unit: "", count: 6, widens: true });
  return sorted.length > 0 ? scale : { ...scale, ticks: [] };
}
