// Calls to the server. A refusal becomes an Error whose message is the server's own words.

import { askForKey, currentKey } from "./key.js";
import { mediaType } from "./media.js";

// Relative to the page, so that a proxy may serve it under any path.
export function address(path, parameters = {}) {
  const url = new URL(path.map(encodeURIComponent).join("/"), document.baseURI);
  url.search = String(new URLSearchParams(parameters)).replaceAll("%2C", ",");
  return url.href;
}

export const getJson = async (url, signal) => (await send(url, { signal })).json();

export const getFile = async (url, signal) => (await send(url, { signal })).blob();

export async function postFile(url, body, signal) {
  const headers = { "Content-Type": mediaType(body.name) };
  return (await send(url, { method: "POST", headers, body, signal })).json();
}

async function send(url, options) {
  const key = currentKey();
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${asBytes(key)}` }) };
  const response = await fetch(url, { ...options, headers }).catch(async () => {
    if (options.body && !(await isReadable(options.body))) {
      throw Object.assign(new Error("The file has changed or moved since you chose it."), { fileChanged: true });
    }
    throw new Error("The server could not be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && (key !== currentKey() || (await askForKey()))) return send(url, options);
  const problem = await response.json().catch(() => null);
  const { status } = response;
  throw Object.assign(new Error(problem?.detail ?? `The server answered with status ${status}.`), { status });
}

// A browser will not read a file that was saved after it was chosen, and fetch reports that as a network failure.
const isReadable = (file) => file.slice(0, 1).arrayBuffer().then(() => true, () => false);

// A header holds bytes, and the server compares keys as UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
