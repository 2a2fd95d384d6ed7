import { call, session } from "./api.js";
import { $, action, report } from "./dom.js";
import { showJobs } from "./jobs.js";
import { showModules } from "./modules.js";
import "./try.js";

const views = {
  try: { roles: ["admin", "author"] },
  modules: { roles: ["admin", "author"], show: showModules },
  jobs: { roles: ["admin"], show: showJobs },
};
let me = null;

async function route() {
  const allowed = Object.keys(views).filter((name) => views[name].roles.includes(me?.role));
  const current = allowed.find((name) => `#${name}` === location.hash) ?? allowed[0];
  $("sign-in").hidden = !!me;
  $("tabs").hidden = $("account").hidden = !me;
  $("who").textContent = me?.name === me?.role ? me?.name : `${me.name} (${me.role})`;
  for (const link of $("tabs").children) {
    const name = link.hash.slice(1);
    link.hidden = !allowed.includes(name);
    link.ariaCurrent = name === current ? "page" : null;
    $(name).hidden = name !== current;
  }
  if (me && !current) throw new Error("A reader's token is for queries: use millrace sql --server, or POST /v1/sql.");
  await views[current]?.show?.();
}

async function signIn() {
  me = session.token && await call("GET", "whoami");
  await route();
}

$("sign-in").onsubmit = action(() => {
  session.token = $("token").value.trim();
  $("token").value = "";
  return signIn();
});
$("sign-out").onclick = () => {
  session.token = null;
  location.reload();
};
addEventListener("refused", () => {
  me = session.token = null;
  route();
});
addEventListener("hashchange", () => action(route)());
signIn().catch(report);
