// The token lives in localStorage, which unlike a cookie belongs to one port. It arrives in the
// fragment of the address, which no server sees.

import { html } from "./dom.js";

const KEY = "jobq-token";

/** A request that the server refused. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} text The token, or an address that holds it. */
export function keepToken(text) {
  localStorage.setItem(KEY, text.replace(/^.*token=/, "").replace(/[^0-9a-z]/g, ""));
  dispatchEvent(new Event("jq-token"));
}

export function watchToken() {
  const take = () => {
    if (location.hash.startsWith("#token=")) {
      const given = location.hash;
      history.replaceState(null, "", location.pathname + location.search);
      keepToken(given);
    }
  };
  take();
  addEventListener("hashchange", take);
  addEventListener("storage", () => dispatchEvent(new Event("jq-token")));
}

/**
 * @param {string} url
 * @param {string} method
 */
export function request(url, method = "GET") {
  const token = localStorage.getItem(KEY);
  return fetch(url, { method, headers: token ? { Authorization: `Bearer ${token}` } : {} });
}

/**
 * The JSON of an answer. Throws a Refusal, with status 0 if there was none.
 * @param {string} url
 * @param {string} method
 * @returns {Promise<any>}
 */
export async function ask(url, method = "GET") {
  const response = await request(url, method).catch(() => {
    throw new Refusal(0, "the dashboard does not answer; is 'jq web' still running?");
  });
  if (!response.ok) {
    throw new Refusal(response.status, await response.text());
  }
  return response.json();
}

/**
 * What to show in place of something that could not be fetched.
 * @param {Refusal} refusal
 */
export function explain(refusal) {
  const message = html("span", { class: "sentence" }, refusal.message);
  return refusal.status === 401
    ? [message, html("button", { type: "button", "data-unlock": "" }, "Unlock")]
    : [message];
}
