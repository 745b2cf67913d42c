// The files that a run made: figures are shown, and all can be saved.

import { asDataUrl, request } from "./client.js";
import { complain, h } from "./dom.js";

const IMAGES = { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", svg: "svg+xml" };
const FIGURES_AT_FIRST = 24;
const LISTED_AT_FIRST = 200;
const MOST_FIGURE_BYTES = 20 * 2 ** 20;

const imageType = (name) => Object.entries(IMAGES).find(([suffix]) => name.toLowerCase().endsWith(`.${suffix}`))?.[1];
const pathOf = (runId, name) => `runs/${runId}/files/${name.split("/").map(encodeURIComponent).join("/")}`;

export const figures = (runId, names) => gallery(names, (name) => pathOf(runId, name));

/** As one execution left them, though a later one wrote over them. */
export const figuresAsWritten = (runId, versions) => gallery(Object.keys(versions), (name) => `page/runs/${runId}/versions/${versions[name]}`);

function gallery(names, locate) {
  const images = names.filter(imageType);
  return images.length > 0 && inBatches(h("div.figures"), images, FIGURES_AT_FIRST, (name) => figure(name, locate(name)));
}

export function downloads(runId, names) {
  const button = (label, path, name) => h("li", h("button", { click: () => save(path, name).catch(complain), "aria-label": `Download ${label}` }, `↓ ${label}`));
  const all = names.length > 1 && button(`all ${names.length} files`, `page/runs/${runId}/archive`, `${runId}.zip`);
  return inBatches(h("ul.chips", all), names, LISTED_AT_FIRST, (name) => button(name, pathOf(runId, name), name.split("/").pop()));
}

/** Thousands at once would stall the page. */
function inBatches(list, names, size, build) {
  list.append(...names.slice(0, size).map(build));
  const click = () => {
    more.remove();
    inBatches(list, names.slice(size), size, build);
  };
  const more = h(list.tagName === "UL" ? "li" : "div", h("button.quiet", { click }, `Show more (${names.length - size} left)`));
  if (names.length > size) list.append(more);
  return list;
}

export function reportButton(runId) {
  const click = () => save(`page/runs/${runId}/report`, `${runId}.html`).catch(complain);
  return h("button.quiet.export", { click, title: "Save the conversation up to here as one file" }, "Export");
}

function figure(name, path) {
  const image = h("img", { alt: `Figure: ${name}` });
  const giveUp = () => image.replaceWith(h("p.muted", `${name} can't be shown here.`));
  image.onerror = giveUp;
  load(name, path).then((url) => (image.src = url), giveUp);
  return image;
}

// A data: URL has no origin, so an SVG stays harmless even if it is opened in a tab of its own.
async function load(name, path) {
  const response = await request(path);
  if (response.headers.get("Content-Length") > MOST_FIGURE_BYTES) throw await response.body.cancel();
  return asDataUrl(new Blob([await response.blob()], { type: `image/${imageType(name)}` }));
}

/** All that is not applied yet, for `git apply`. */
export function diffDownload({ id, diff, total_diff }) {
  const click = () => offer(new Blob([total_diff ?? diff]), `${id}.diff`);
  return h("ul.chips", h("li", h("button", { click }, "↓ Download the diff")));
}

async function save(path, name) {
  offer(await (await request(path)).blob(), name);
}

function offer(blob, name) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
