// The files that a run made: figures are shown, and all can be saved.

import { asDataUrl, request } from "./client.js";
import { complain, h } from "./dom.js";

const IMAGES = { png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif", webp: "webp", svg: "svg+xml" };
const MOST_FIGURES = 12;
const MOST_LISTED = 100;
const MOST_FIGURE_BYTES = 20 * 2 ** 20;

const imageType = (name) => Object.entries(IMAGES).find(([suffix]) => name.toLowerCase().endsWith(`.${suffix}`))?.[1];
const get = (runId, name) => request(`runs/${runId}/files/${name.split("/").map(encodeURIComponent).join("/")}`);

export function figures(runId, names) {
  const shown = names.filter(imageType).slice(0, MOST_FIGURES);
  return shown.length > 0 && h("div.figures", shown.map((name) => figure(runId, name)));
}

export function downloads(runId, names) {
  const buttons = names.slice(0, MOST_LISTED).map((name) => {
    const click = () => save(runId, name).catch(complain);
    return h("li", h("button", { click, "aria-label": `Download ${name}` }, `↓ ${name}`));
  });
  const more = names.length > MOST_LISTED && h("li.muted", `and ${names.length - MOST_LISTED} more`);
  return names.length > 0 && h("ul.chips", buttons, more);
}

function figure(runId, name) {
  const image = h("img", { alt: `Figure: ${name}` });
  load(runId, name).then((url) => (image.src = url), () => image.remove());
  return image;
}

// A data: URL has no origin, so an SVG stays harmless even if it is opened in a tab of its own.
async function load(runId, name) {
  const response = await get(runId, name);
  if (response.headers.get("Content-Length") > MOST_FIGURE_BYTES) throw await response.body.cancel();
  return asDataUrl(new Blob([await response.blob()], { type: `image/${imageType(name)}` }));
}

async function save(runId, name) {
  const url = URL.createObjectURL(await (await get(runId, name)).blob());
  h("a", { href: url, download: name.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
