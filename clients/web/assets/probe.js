import { html, part, pause } from "./dom.js";
import { ask, explain, Refusal } from "./token.js";

/** @typedef {{is_done: boolean, problem: string, text: string, svg: string}} Answer */

/**
 * The page's policy forbids a style element, so the picture's rules become a sheet of the page.
 * @param {string} source
 */
function pictureOf(source) {
  const style = /<style>(.*?)<\/style>/s;
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(style.exec(source)?.[1] ?? "");
  document.adoptedStyleSheets = [sheet];
  return new DOMParser().parseFromString(source.replace(style, ""), "image/svg+xml")
    .documentElement;
}

/** Waits for the stack trace or the flame graph at `data-source`, and shows it. */
export class Probe extends HTMLElement {
  async connectedCallback() {
    for (;;) {
      try {
        /** @type {Answer} */
        const answer = await ask(this.dataset.source ?? "");
        if (answer.is_done) {
          this.#show(answer);
          return;
        }
        await pause(300);
      } catch (error) {
        if (!(error instanceof Refusal)) {
          throw error;
        }
        part(".answer .empty", this).replaceChildren(...explain(error));
        await (error.status === 401
          ? new Promise((resolve) => addEventListener("jq-token", resolve, { once: true }))
          : pause(2000));
      }
    }
  }

  /** @param {Answer} answer */
  #show({ problem, text, svg }) {
    part(".notice", this).textContent = problem;
    part(".notice", this).hidden = !problem;
    part(".answer", this).hidden = !(text || svg);
    part(".answer", this).replaceChildren(svg ? pictureOf(svg) : html("pre", {}, text));
    const link = /** @type {HTMLAnchorElement} */ (part("[download]", this));
    link.hidden = !(text || svg);
    link.download = `${this.dataset.file}.${svg ? "svg" : "txt"}`;
    link.href = URL.createObjectURL(new Blob([svg || text], { type: "application/octet-stream" }));
  }
}
