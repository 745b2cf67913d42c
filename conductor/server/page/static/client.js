// The page's way to the native API. The key stays in this tab, and travels only in a header.

import { $ } from "./dom.js";

let asking = null;

function askForKey(refused) {
  asking ??= new Promise((resolve) => {
    $("key-note").textContent = refused ? "That key was refused." : "It is kept in this tab until you close it.";
    $("sign-in").showModal();
    $("sign-in").addEventListener("close", () => {
      sessionStorage.setItem("key", $("key").value.replace(/[^!-~]/g, ""));
      $("key").value = "";
      asking = null;
      resolve();
    }, { once: true });
  });
  return asking;
}

export async function request(path, { body, headers, ...options } = {}) {
  for (;;) {
    const key = sessionStorage.getItem("key");
    $("forget").hidden = !key;
    const response = await fetch(`v1/${path}`, {
      ...options,
      body: body && JSON.stringify(body),
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }), ...headers },
    }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server can't be reached.");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const said = await response.json().catch(() => null);
      const error = new Error(said?.error?.message ?? `The server answered ${response.status}.`);
      throw Object.assign(error, { status: response.status, param: said?.error?.param });
    }
    if (key === sessionStorage.getItem("key")) await askForKey(Boolean(key));
  }
}

export const json = async (path, options) => (await request(path, options)).json();

/** A conversation's runs, the oldest first. */
export const runsOf = async (thread, signal) => (await json(`runs?thread=${thread}&limit=500`, { signal })).reverse();

/** Calls `onEvent` until the run ends. EventSource can't send a key, so this reconnects by itself. */
export async function follow(runId, signal, onEvent, onConnected) {
  let last = 0;
  for (;;) {
    try {
      const response = await request(`runs/${runId}/events?tokens=true`, { signal, headers: { "Last-Event-ID": last } });
      onConnected(true);
      if (response.status === 204) return;
      for await (const event of eventsIn(response)) {
        last = event.seq ?? last; // pieces of text have no number
        onEvent(event);
      }
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
      onConnected(false);
      await new Promise((resolve) => setTimeout(resolve, 1500));
    }
  }
}

async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

export function asDataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
