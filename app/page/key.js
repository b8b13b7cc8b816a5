// The API key: asked for when the server wants one, and kept for this tab only.

const STORED = "forecastd-key";
const dialog = document.getElementById("key-dialog");
const input = document.getElementById("key");
let question = null;

export const currentKey = () => sessionStorage.getItem(STORED);

// Resolves to whether a key was entered. Requests that are refused together share one question.
export function askForKey() {
  question ??= new Promise((resolve) => {
    document.getElementById("key-refused").hidden = !currentKey();
    sessionStorage.removeItem(STORED);
    dialog.returnValue = "";
    dialog.onclose = () => {
      const entered = dialog.returnValue === "entered";
      if (entered) sessionStorage.setItem(STORED, input.value.trim());
      input.value = "";
      question = null;
      resolve(entered);
    };
    dialog.showModal();
  });
  return question;
}
