// Fetches the page again every few seconds, and follows links within it without a reload.

import { part, pause } from "./dom.js";
import { localiseTimes } from "./format.js";
import { morph } from "./morph.js";
import { request } from "./token.js";

const INTERVAL = 2000;
/** A slow page is fetched less often, so that it keeps the server busy for a small share at most. */
const REST_FACTOR = 10;
const TYPING_PAUSE = 250;

let started = 0;
let shown = 0;

/** @param {boolean} isLive */
function showPulse(isLive) {
  const pulse = part("#pulse");
  if (pulse.classList.contains("cut-off") === isLive) {
    pulse.classList.toggle("cut-off", !isLive);
    pulse.textContent = isLive ? "Live" : "Not connected";
  }
}

export async function refresh() {
  started += 1;
  const turn = started;
  const text = await request(location.pathname + location.search)
    .then((response) => response.text())
    .catch(() => "");
  const page = new DOMParser().parseFromString(text, "text/html");
  const main = page.querySelector("main");
  if (turn < shown) {
    return;
  }
  shown = turn;
  showPulse(main !== null);
  if (main) {
    localiseTimes(main);
    morph(part("main"), main);
    document.title = page.title;
    for (const selector of [".top nav", ".top .queue"]) {
      morph(part(selector), /** @type {Element} */ (page.querySelector(selector)));
    }
  }
}

function searchField() {
  return /** @type {HTMLInputElement | null} */ (document.querySelector("#search"));
}

async function showAddress() {
  const field = searchField();
  if (field) {
    field.value = new URLSearchParams(location.search).get("q") ?? "";
  }
  await refresh();
}

/** @param {MouseEvent} event */
async function followLink(event) {
  const link = /** @type {Element} */ (event.target).closest("main a[href]");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!(link instanceof HTMLAnchorElement && isPlain && link.origin === location.origin)) {
    return;
  }
  if (link.pathname === location.pathname && link.search !== location.search) {
    event.preventDefault();
    const turned = link.hasAttribute("data-turns") ? link.closest("section") : null;
    history.pushState(null, "", link.href);
    await showAddress();
    (document.getElementById(location.hash.slice(1)) ?? turned)?.scrollIntoView();
  }
}

function search() {
  const form = new FormData(searchField()?.form ?? undefined);
  const url = new URL(location.pathname, location.origin);
  for (const [name, value] of form) {
    if (value !== "") {
      url.searchParams.set(name, String(value));
    }
  }
  history.replaceState(null, "", url);
  return refresh();
}

function watchSearch() {
  let timer = 0;
  part("main").addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE);
  });
  part("main").addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && searchField() && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      searchField()?.focus();
    }
  });
}

export async function goLive() {
  watchSearch();
  document.addEventListener("click", followLink);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  addEventListener("popstate", showAddress);
  addEventListener("jq-token", refresh);

  // The browser fetched the page without the token, so it is locked.
  let start = performance.now();
  await showAddress();
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  for (;;) {
    await pause(Math.min(Math.max(INTERVAL, REST_FACTOR * (performance.now() - start)), 10000));
    start = performance.now();
    if (!document.hidden) {
      await refresh();
    }
  }
}
