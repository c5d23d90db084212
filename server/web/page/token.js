// The bearer token, which is asked for when the daemon first refuses a request.

const KEY = "flyball-token";
const dialog = document.querySelector("dialog");
const input = document.getElementById("token");
const forget = document.getElementById("forget-token");
let asking = null;

export const token = () => sessionStorage.getItem(KEY);

// Resolves to whether one was given. Requests that are refused together share one question.
export function askForToken() {
  asking = asking || new Promise((resolve) => {
    document.getElementById("token-refused").hidden = !token();
    dialog.returnValue = input.value = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem(KEY, input.value.trim());
      forget.hidden = !token();
      input.value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

forget.hidden = !token();
forget.onclick = () => {
  sessionStorage.removeItem(KEY);
  location.reload();
};
