// The shell command that makes the same request.

import { button, html, remark } from "../dom.js";
import { currentKey } from "../key.js";
import { mediaType } from "../media.js";

// The shell fills in the key, so that it is never on the screen or the clipboard.
const KEY_HEADER = '-H "Authorization: Bearer ${FORECASTD_API_KEYS%%,*}"';

export function curlCard(url, fileName, sampleUrl) {
  const curl = currentKey() ? `curl -sS ${KEY_HEADER}` : "curl -sS";
  const post = (body) => `${curl} -H 'Content-Type: ${mediaType(fileName)}' --data-binary ${body} \\\n  ${quoted(url)}`;
  const line = sampleUrl ? `${curl} ${quoted(sampleUrl)} |\n  ${post("@-")}` : post(quoted(`@./${fileName}`));
  const code = html("pre", {}, line);
  const status = html("span", { class: "quiet", role: "status" });

  async function copy() {
    try {
      await navigator.clipboard.writeText(line);
      status.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that are served over plain HTTP.
      getSelection().selectAllChildren(code);
      status.textContent = "Selected: copy it with your keyboard";
    }
  }

  const actions = html("div", { class: "row" }, status, button("Copy", copy));
  return html(
    "section",
    { class: "card stack" },
    html("div", { class: "row apart" }, html("h2", {}, "The same with curl"), actions),
    code,
    currentKey() && remark("First set ", html("code", {}, "FORECASTD_API_KEYS"), " to your key."),
  );
}

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
