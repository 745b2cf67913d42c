// The files that a run made: figures are shown, and all can be saved.

import { asDataUrl, request } from "./client.js";
import { complain, h } from "./dom.js";

const IMAGES = { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", svg: "svg+xml" };
const MOST_FIGURES = 12;
const MOST_LISTED = 100;
const MOST_FIGURE_BYTES = 20 * 2 ** 20;

const imageType = (name) => Object.entries(IMAGES).find(([suffix]) => name.toLowerCase().endsWith(`.${suffix}`))?.[1];
const pathOf = (runId, name) => `runs/${runId}/files/${name.split("/").map(encodeURIComponent).join("/")}`;

export const figures = (runId, names) => gallery(names, (name) => pathOf(runId, name));

/** As one execution left them, though a later one wrote over them. */
export const figuresAsWritten = (runId, versions) => gallery(Object.keys(versions), (name) => `page/runs/${runId}/versions/${versions[name]}`);

function gallery(names, locate) {
  const shown = names.filter(imageType).slice(0, MOST_FIGURES);
  return shown.length > 0 && h("div.figures", shown.map((name) => figure(name, locate(name))));
}

export function downloads(runId, names) {
  const buttons = names.slice(0, MOST_LISTED).map((name) => {
    const click = () => save(pathOf(runId, name), name.split("/").pop()).catch(complain);
    return h("li", h("button", { click, "aria-label": `Download ${name}` }, `↓ ${name}`));
  });
  const more = names.length > MOST_LISTED && h("li.muted", `and ${names.length - MOST_LISTED} more`);
  return names.length > 0 && h("ul.chips", buttons, more);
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

export async function save(path, name) {
  offer(await (await request(path)).blob(), name);
}

function offer(blob, name) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
