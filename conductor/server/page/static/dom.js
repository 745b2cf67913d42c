// Builds elements. A string only ever becomes a text node, so nothing that a model wrote can be markup.

export const $ = (id) => document.getElementById(id);

/** h("p.muted", { title: "…" }, child, …), where the attributes are optional and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value !== false) element.setAttribute(name, value);
    }
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

export const labelled = (label, ...content) => h("div.part", h("div.label", label), ...content);
export const folded = (label, ...content) => h("details", h("summary", label), ...content);
export const output = (text) => h("pre.output", { tabindex: 0 }, text.trimEnd());

export function copyButton(getText, label = "Copy the code") {
  const click = async () => {
    button.textContent = (await copy(getText())) ? "Copied" : "Can't copy";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  const button = h("button.quiet.copy", { type: "button", click, "aria-label": label }, "Copy");
  return button;
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  // A page that came over plain HTTP from another machine has only the old way.
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put, { once: true });
  return document.execCommand("copy");
}

const TONES = { checked: "good", self_checked: "good", computed: "good", claimed: "warn", refuted: "bad" };
Object.assign(TONES, { failed: "bad", exhausted: "warn", waiting: "warn", interrupted: "warn", running: "busy", queued: "busy" });

/** An answered run is known by its evidence, and any other by its status. */
export const standing = (run) => (run.status === "answered" ? run.evidence : run.status);
export const tone = (word) => TONES[word] ?? "plain";
export const badge = (word) => h(`span.badge.${tone(word)}`, word.replace("self_", "self-").replace("_", " "));

export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export function moment(unixTime) {
  const date = new Date(unixTime * 1000);
  const today = date.toDateString() === new Date().toDateString();
  const shown = date.toLocaleString([], today ? { timeStyle: "short" } : { month: "short", day: "numeric" });
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, shown);
}

const TO_READ_MS = 8000;
let complainedAt = 0;

/** For when the server has answered since. */
export const dropOldComplaint = () => void (Date.now() - complainedAt > TO_READ_MS && complain(null));

export function complain(error) {
  if (error?.name === "AbortError") return;
  complainedAt = Date.now();
  $("problem").hidden = !error;
  $("problem").textContent = error?.message ?? "";
}
