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
