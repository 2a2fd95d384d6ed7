import { call, named, send } from "./api.js";
import { $, action, fill, h, size } from "./dom.js";
import { showResult } from "./result.js";

const files = {};
// Only the answer to the last request is shown.
let latest = 0;

const moduleName = () => files.module.name.replace(/\.wasm$/i, "").replace(/[^\w-]+/g, "-").replace(/^[-_]+/, "").slice(0, 63) || "module";

const specs = () => $("specs").value.split("\n").map((line) => line.trim()).filter(Boolean);

async function run() {
  const query = new URLSearchParams(specs().map((spec) => ["t", spec])), body = new FormData();
  for (const name of ["schema", "key"]) if ($(name).value.trim()) query.set(name, $(name).value);
  if (files.module) body.set("module", files.module, `${moduleName()}.wasm`);
  if (files.sample) body.set("sample", files.sample);
  const mine = ++latest;
  fill($("result"), h("p.empty", files.module ? "Compiling and running…" : "Running…"));
  let shown = [];
  try {
    shown = showResult(await call("POST", `preview?${query}`, body));
  } finally {
    if (mine === latest) fill($("result"), shown);
  }
}

function take(kind, file) {
  const replaced = kind === "module" && files.module && moduleName();
  files[kind] = file;
  $(`${kind}-name`).textContent = `${file.name}, ${size(file.size)}`;
  $(`${kind}-drop`).classList.add("full");
  if (kind !== "module") return;
  Object.assign($("save"), { hidden: false, textContent: `Store as ${moduleName()}` });
  const lines = specs(), i = lines.findIndex((line) => [replaced, moduleName()].includes(line.split(/[\s{]/)[0]));
  if (i < 0) lines.unshift(moduleName());
  else lines[i] = lines[i].replace(/^[^\s{]+/, moduleName());
  $("specs").value = lines.join("\n");
}

/** Tries a stored module in place of whatever was there. */
export function tryStored(ref) {
  $("specs").value = ref;
  location.hash = "try";
  return run();
}

for (const kind of ["module", "sample"]) {
  $(kind).onchange = () => {
    if (!$(kind).files.length) return;
    take(kind, $(kind).files[0]);
    $(kind).value = ""; // so that the same file, rebuilt, counts as a change
    action(run)();
  };
}
// A file may land anywhere: its name says what it is.
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if ($("tabs").hidden) return;
  for (const file of event.dataTransfer.files) take(/\.wasm$/i.test(file.name) ? "module" : "sample", file);
  location.hash = "try";
  action(run)();
};
$("inputs").onsubmit = action(run);
$("save").onclick = action(async () => {
  await send("PUT", named("modules", moduleName()), files.module);
  location.hash = "modules";
});
fill($("result"), h("p.empty", "Drop in a module and a sample to see what one does to the other. Nothing is stored unless you ask."));
