import { html, isSelected, part } from "./dom.js";
import { ask, explain, Refusal } from "./token.js";

/** @typedef {{lines: {begin: number, text: string}[], is_full: boolean}} Piece */

const INTERVAL = 1000;
const MOST_LINES = 10000;
/** After this many full pieces in a row, following jumps to the end. */
const MOST_CATCHING_UP = 8;

/** @param {Element | null} line */
function beginOf(line) {
  return Number(line?.getAttribute("data-begin"));
}

/** @param {Piece["lines"]} lines */
function elementsOf(lines) {
  return lines.map(({ begin, text }) => html("div", { "data-begin": begin }, text));
}

/** Shows the end of the log at `data-source`, and follows it while there is `data-live`. */
export class Log extends HTMLElement {
  static observedAttributes = ["data-source", "data-live"];

  #text = part(".text", this);
  #lines = part(".lines", this);
  #follows = true;
  #timer = 0;
  /** An answer counts only if nothing has been asked for since. */
  #turn = 0;

  constructor() {
    super();
    addEventListener("jq-token", () => this.#poll());
    this.#text.addEventListener("scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = this.#text;
      this.#follow(scrollHeight - scrollTop - clientHeight < 8);
    });
    part("[name=earlier]", this).addEventListener("click", () => this.#showEarlier());
    part("[name=follow]", this).addEventListener("click", () => {
      this.#follow(!this.#follows);
      this.#poll();
    });
  }

  /** @param {string} name */
  attributeChangedCallback(name) {
    if (name === "data-source") {
      this.#lines.replaceChildren();
      this.#follow(true);
    }
    this.#poll();
  }

  /** @param {boolean} follows */
  #follow(follows) {
    this.#follows = follows;
    part("[name=follow]", this).ariaPressed = String(follows);
  }

  /** @param {number} behind How many full pieces have come in a row. */
  async #poll(behind = 0) {
    clearTimeout(this.#timer);
    this.#turn += 1;
    const turn = this.#turn;
    const isLive = this.hasAttribute("data-live");
    const isCrowded = !this.#follows && this.#lines.childElementCount >= MOST_LINES;
    let hasMore = false;
    try {
      // The last line is fetched again, as it may have grown or been drawn over.
      const last =
        this.#follows && behind >= MOST_CATCHING_UP ? null : this.#lines.lastElementChild;
      const from = last ? `&from=${beginOf(last)}` : "";
      const isNeeded = !(last && (isCrowded || (document.hidden && isLive)));
      /** @type {Piece | false} */
      const piece = isNeeded && (await ask(this.dataset.source + from));
      if (piece && turn === this.#turn) {
        this.#add(piece, last);
        hasMore = piece.is_full && last !== null;
      }
    } catch (error) {
      if (!(error instanceof Refusal)) {
        throw error;
      }
      if (error.status !== 0 || !this.#lines.hasChildNodes()) {
        part(".message", this).replaceChildren(...explain(error));
      }
      if (error.status === 401) {
        return;
      }
    }
    if (turn === this.#turn && this.isConnected && (hasMore || isLive || isCrowded)) {
      this.#timer = setTimeout(() => this.#poll(hasMore ? behind + 1 : 0), hasMore ? 50 : INTERVAL);
    }
  }

  /**
   * @param {Piece} piece
   * @param {Element | null} last The line that it starts with; null if it replaces all.
   */
  #add({ lines }, last) {
    if (!last) {
      this.#lines.replaceChildren(...elementsOf(lines));
    } else if (lines.length > 0) {
      if (last.textContent !== lines[0].text) {
        last.textContent = lines[0].text;
      }
      this.#lines.append(...elementsOf(lines.slice(1)));
    }
    if (this.#follows && !isSelected(this.#lines)) {
      for (let surplus = this.#lines.childElementCount - MOST_LINES; surplus > 0; surplus -= 1) {
        this.#lines.firstElementChild?.remove();
      }
      this.#offerEarlier();
      this.#text.scrollTop = this.#text.scrollHeight;
    }
    const nothing = this.hasAttribute("data-live") ? "No output yet." : "It wrote nothing.";
    part(".message", this).textContent = this.#lines.hasChildNodes() ? "" : nothing;
  }

  #offerEarlier() {
    part("[name=earlier]", this).hidden = !(beginOf(this.#lines.firstElementChild) > 0);
  }

  async #showEarlier() {
    const first = this.#lines.firstElementChild;
    /** @type {Piece} */
    const { lines } = await ask(`${this.dataset.source}&before=${beginOf(first)}`);
    if (first === this.#lines.firstElementChild) {
      const fromEnd = this.#text.scrollHeight - this.#text.scrollTop;
      this.#lines.prepend(...elementsOf(lines));
      this.#offerEarlier();
      this.#text.scrollTop = this.#text.scrollHeight - fromEnd;
    }
  }
}
