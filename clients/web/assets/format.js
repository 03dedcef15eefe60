// Numbers and times as people read them.

const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** @type {[string, number][]} */
const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/**
 * "45s", "3m 20s", "2d".
 * @param {number} seconds
 * @param {number} units How many at most.
 */
export function formatSeconds(seconds, units = 2) {
  if (seconds < 10) {
    return `${Number(seconds.toFixed(2))}s`;
  }
  const first = TIME_UNITS.findIndex(([, size]) => seconds >= size);
  let rest = seconds;
  const parts = TIME_UNITS.slice(first, first + units).map(([name, size]) => {
    const count = Math.floor(rest / size);
    rest -= count * size;
    return count > 0 ? count + name : "";
  });
  return parts.join(" ").trim();
}

/**
 * @param {number} value
 * @param {string} unit "bytes", "percent", or empty.
 * @param {number} digits
 */
export function formatValue(value, unit = "", digits = 5) {
  const size = Math.abs(value);
  const rounded = (/** @type {number} */ number) => Number(number.toPrecision(digits));
  if (!Number.isFinite(value)) {
    return String(value);
  }
  if (unit === "percent") {
    return `${Number(value.toFixed(1))}%`;
  }
  if (unit === "bytes") {
    const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
    return Number((value / 1024 ** power).toFixed(2)) + " KMGT"[power].trim();
  }
  if (size >= 1e12 || (size > 0 && size < 1e-3)) {
    return rounded(value).toExponential();
  }
  const power = size < 1e4 ? 0 : Math.floor(Math.log10(size) / 3);
  return rounded(value / 1000 ** power) + " kMB"[power].trim();
}

/**
 * Writes each `<time>` in the browser's zone, or as an age by the server's clock.
 * @param {HTMLElement} main
 */
export function localiseTimes(main) {
  for (const element of main.querySelectorAll("time")) {
    const time = new Date(Number(element.dateTime) || element.dateTime);
    if (!Number.isNaN(time.getTime())) {
      const age = Math.floor((Number(main.dataset.now) - time.getTime()) / 1000);
      const ago = age < 5 ? "just now" : `${formatSeconds(age, 1)} ago`;
      element.textContent = element.hasAttribute("data-ago") ? ago : MOMENT.format(time);
      element.title = time.toString();
    }
  }
}
