// Paths are relative, so that the page also works under a proxy's prefix.

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  set token(value) { value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token"); },
};

export async function send(method, path, body) {
  const response = await fetch(`v1/${path}`, { method, body, headers: { Authorization: `Bearer ${session.token}` } })
    .catch(() => { throw new Error("The server does not answer."); });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("refused"));
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.error ?? `The server answered ${response.status}.`);
}

export const call = async (...request) => (await send(...request)).json();

export const named = (kind, name, more = "") => `${kind}/${encodeURIComponent(name)}${more}`;
