// Buttons with `data-post`, `data-confirm` or `data-unlock`.

import { html, part } from "./dom.js";
import { refresh } from "./live.js";
import { ask, keepToken, Refusal } from "./token.js";

/**
 * @param {string} text
 * @param {"succeeded" | "failed"} tone
 */
function toast(text, tone) {
  const note = html("p", { class: `notice sentence ${tone}` }, text);
  part("#toasts").append(note);
  setTimeout(() => note.remove(), tone === "failed" ? 10000 : 5000);
}

/**
 * Whether the user says yes.
 * @param {string} selector
 * @returns {Promise<boolean>}
 */
function showDialog(selector) {
  const dialog = /** @type {HTMLDialogElement} */ (part(selector));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Whether the page now has the right token. */
async function unlock() {
  const field = /** @type {HTMLInputElement} */ (part("#token-dialog input"));
  field.value = "";
  if (!(await showDialog("#token-dialog"))) {
    return false;
  }
  keepToken(field.value);
  await refresh();
  const isRight = part("main").hasAttribute("data-has-token");
  if (!isRight) {
    toast("That is not the token. Each start of 'jq web' prints a new one.", "failed");
  }
  return isRight;
}

/** @param {HTMLElement} button */
function confirmed(button) {
  part("#confirm-title").textContent = `${button.textContent}?`;
  part("#confirm-dialog p").textContent = button.dataset.confirm ?? "";
  part("#confirm-dialog .primary").textContent = button.textContent;
  return showDialog("#confirm-dialog");
}

/** @param {string} url */
async function post(url) {
  try {
    const answer = await ask(url, "POST");
    if (answer.location) {
      location.assign(answer.location);
    } else {
      toast(answer.message, "succeeded");
      await refresh();
    }
  } catch (error) {
    if (!(error instanceof Refusal)) {
      throw error;
    }
    if (error.status !== 401) {
      toast(error.message, "failed");
    } else if (await unlock()) {
      await post(url);
    }
  }
}

export function watchButtons() {
  document.addEventListener("click", async (event) => {
    const button = /** @type {Element} */ (event.target).closest("button");
    const url = button?.dataset.post;
    if (button?.hasAttribute("data-unlock")) {
      await unlock();
    } else if (url && (!button.dataset.confirm || (await confirmed(button)))) {
      await post(url);
    }
  });
}
