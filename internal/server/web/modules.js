import { call, named, send } from "./api.js";
import { $, button, description, fill, grid, h, heads, moment, size } from "./dom.js";
import { tryStored } from "./try.js";

export async function showModules() {
  const all = await call("GET", "modules");
  fill($("modules"), all.length ? all.map(card) : h("p.empty", "There are no modules yet. Drop one in, or use millrace module add."));
}

const change = (...request) => send(...request).then(showModules);

function card(m) {
  const remove = async () => confirm(`Remove ${m.name} and all its versions?`) && change("DELETE", named("modules", m.name));
  const row = (v) => h("tr",
    h("td", `${m.name}@${v.version}`, v.version === m.version && h("span.tag.good", "current")),
    h("td", h("code", { title: v.sha256 }, v.sha256.slice(0, 12))),
    h("td.number", size(v.size)),
    h("td", moment(v.added)),
    h("td.actions",
      v.version !== m.version && button("Make current", () => change("POST", named("modules", m.name, `/rollback?version=${v.version}`))),
      button("Try", () => tryStored(`${m.name}@${v.version}`))));
  return h("div.card",
    h("h2", m.name, h("span.actions", button("Remove", remove))),
    description(m.versions.find((v) => v.version === m.version).description),
    grid(heads("Version", "SHA-256", "#Size", "Added", ""), m.versions.toReversed().map(row)));
}
