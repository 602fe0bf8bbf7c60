// The server renders everything. This fetches it again, and sends what the buttons say.

const REFRESH_MS = 2000;
const find = (selector) => document.querySelector(selector);
// Built from the origin, as fetch refuses an address that was typed with a password in it.
const url = (path) => new URL(path, location.origin + location.pathname);
let latestRequest = 0;
let touchedAt = -Infinity;
let outcomeTimer;

async function refresh({ isAskedFor }) {
  const request = ++latestRequest;
  const fresh = await fetch(url(location.search), { signal: AbortSignal.timeout(10_000) })
    .then((response) => (response.ok ? response.text() : Promise.reject()))
    .then((text) => new DOMParser().parseFromString(text, "text/html"))
    .catch(() => null);
  if (request !== latestRequest) return;
  find("#lost").hidden = fresh !== null;
  // The list must not be sorted again under a finger that is about to press a button.
  if (!fresh || (!isAskedFor && performance.now() - touchedAt < REFRESH_MS)) return;

  const unfolded = [...document.querySelectorAll("details[open]")].map((each) => each.dataset.sensor);
  const focused = document.activeElement.dataset.verdict;
  for (const each of fresh.querySelectorAll("details")) each.open = unfolded.includes(each.dataset.sensor);
  if (!find("#length")) find("header").append(...fresh.querySelectorAll("header label"));
  find("main").replaceWith(fresh.querySelector("main"));
  document.title = fresh.title;
  const buttons = [...document.querySelectorAll("button")];
  buttons.find((each) => each.dataset.verdict === focused)?.focus({ preventScroll: true });
}

function tell(text, kind) {
  Object.assign(find("#outcome"), { textContent: text, className: kind, hidden: false });
  clearTimeout(outcomeTimer);
  if (kind === "taken") outcomeTimer = setTimeout(() => (find("#outcome").hidden = true), 6000);
}

async function send(verdict) {
  if (verdict.verdict === "mute") verdict.length = find("#length")?.value || null;
  tell("Sending…", "");
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(url("verdicts"), { method: "POST", headers, body: JSON.stringify(verdict) });
    tell(await response.text(), response.ok ? "taken" : "warning");
  } catch {
    tell("The service did not confirm that. Send it again.", "warning");
  }
  await refresh({ isAskedFor: true });
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.verdict) send(JSON.parse(target.dataset.verdict));
  if (target.id === "outcome") target.hidden = true;
});
for (const kind of ["pointermove", "pointerdown"]) {
  document.addEventListener(kind, ({ target }) => {
    if (target.closest("article")) touchedAt = performance.now();
  });
}
find("input").addEventListener("input", ({ target }) => {
  history.replaceState(null, "", `?${new URLSearchParams({ q: target.value })}`);
  refresh({ isAskedFor: true });
});

(async () => {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) await refresh({ isAskedFor: false });
  }
})();
