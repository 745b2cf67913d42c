// Typeset text. The server turns it into HTML from a fixed list of tags, and that is the only HTML that the page parses.

import { json } from "./client.js";
import { copyButton, h } from "./dom.js";

const LONGEST = 50000; // the server's limits
const MOST_CHARACTERS = 100000;
const MOST_PIECES = 200;
const MOST_REMEMBERED = 1000;
const remembered = new Map();
const unfinished = new Set();
let waiting = [];

export const prose = (text) => typeset(h("div.rich.prose", { dir: "auto" }), { kind: "prose", text });
export const answer = (text, numbers = []) => typeset(h("div.rich", { dir: "auto" }), { kind: "answer", text, numbers });
export const line = (text) => typeset(h("span", { dir: "auto" }), { kind: "line", text });

export function code(text, language = "python") {
  const block = typeset(h("div"), { kind: "code", text, language }, h("pre.code", text));
  return h("div.copyable", block, copyButton(() => text));
}

/** Resolves once all text so far has its final size. */
export const settled = () => Promise.all(unfinished);

/** Text that is still being written. One request is under way at a time, however fast the pieces come. */
export class Draft {
  element = h("div.rich.prose.draft.writing", { dir: "auto" });
  #text = "";
  #busy = false;

  async append(piece) {
    this.#text += piece;
    if (this.#busy) return;
    this.#busy = true;
    for (let shown = ""; shown !== this.#text; ) {
      shown = this.#text;
      // An expert's instruction comes between lines of quotes, which say nothing to a reader.
      show(this.element, await htmlOf({ kind: "prose", text: shown.replace(/^"""$/gm, "") }), shown);
      await new Promise((resolve) => setTimeout(resolve, 100 + shown.length / 20));
    }
    this.#busy = false;
  }
}

function typeset(element, piece, plain = piece.text) {
  const key = JSON.stringify(piece);
  if (remembered.has(key)) return show(element, remembered.get(key), plain, piece.kind);
  element.append(plain);
  element.classList.add("raw", "pending");
  const done = htmlOf(piece).then((html) => {
    if (remembered.size >= MOST_REMEMBERED) remembered.clear();
    if (html !== null) remembered.set(key, html);
    show(element, html, plain, piece.kind);
    unfinished.delete(done);
  });
  unfinished.add(done);
  return element;
}

function show(element, html, plain, kind) {
  element.classList.remove("pending");
  element.classList.toggle("raw", html === null);
  if (html === null) element.replaceChildren(plain);
  else element.innerHTML = html;
  for (const block of kind === "code" ? [] : element.querySelectorAll("pre")) {
    const frame = h("div.copyable");
    block.replaceWith(frame);
    frame.append(block, copyButton(() => block.textContent));
  }
  return element;
}

/** Null where the text must be shown as it was written. */
function htmlOf(piece) {
  if (piece.text.length > LONGEST) return Promise.resolve(null);
  if (waiting.length === 0) setTimeout(send);
  return new Promise((resolve) => waiting.push({ piece: { ...piece, text: piece.text.toWellFormed() }, resolve }));
}

async function send() {
  const queue = waiting;
  waiting = [];
  while (queue.length > 0) {
    let size = 0;
    const end = queue.findIndex(({ piece }, index) => (size += piece.text.length) > MOST_CHARACTERS || index === MOST_PIECES);
    const batch = queue.splice(0, end < 0 ? queue.length : end);
    const rendered = await json("page/markup", { method: "POST", body: batch.map(({ piece }) => piece) }).catch(() => []);
    batch.forEach(({ resolve }, index) => resolve(rendered[index] ?? null));
  }
}
