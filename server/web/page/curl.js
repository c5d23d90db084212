// The curl commands behind what is on screen.
import { action, element, fill } from "./dom.js";
import { token } from "./token.js";

const quoted = (text) => `'${text.replace(/'/g, "'\\''")}'`;

// A file is given as ./NAME, since curl reads "-" as standard input.
function command(call) {
  return [
    `curl -sS${call.method ? ` -X ${call.method}` : ""} ${quoted(new URL(call.path, location.href).href)}`,
    token() && '-H "Authorization: Bearer $FLYBALL_TOKEN"',
    call.json && `-d ${quoted(JSON.stringify(call.json))}`,
    call.file && `--data-binary ${quoted(`@./${call.file.name}`)}`,
    call.saveAs && `-o ${quoted(call.saveAs)}`,
  ].filter(Boolean).join(" \\\n  ");
}

// Its `show` replaces the calls.
export function curlBox(...initial) {
  const text = element("pre");
  const copy = async () => {
    getSelection().selectAllChildren(text);
    if (navigator.clipboard) await navigator.clipboard.writeText(text.textContent); // only on secure origins
  };
  const box = element("details", { className: "curl" }, element("summary", {}, "curl"), text,
    action("Copy", copy));
  box.show = (...calls) => fill(text, calls.map(command).join("\n"));
  box.show(...initial);
  return box;
}
