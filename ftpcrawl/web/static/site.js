// Every page works without this file.
document.documentElement.classList.add("scripted");

const TYPING_PAUSE_MS = 90;
const REFRESH_MS = 2000;
const box = document.querySelector("form.search input");

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

let typingTimer, pending, hasLeftFirstPage = location.href.startsWith(box?.form.action);

async function searchAsTyped() {
  pending?.abort();
  if (!box.validity.valid) return;
  pending = new AbortController();
  const url = new URL(box.form.action);
  if (url.pathname === location.pathname) url.search = location.search;
  url.searchParams.delete("page");
  url.searchParams.set("q", box.value);
  // The header keeps a keystroke out of the statistics.
  const options = { signal: pending.signal, headers: { "X-Keystroke": "1" } };
  const page = await fetchPage(url, options).catch(() => null);
  if (!page?.querySelector("main")) return;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  history[hasLeftFirstPage ? "replaceState" : "pushState"]("typed", "", url);
  if (!hasLeftFirstPage) addEventListener("popstate", () => location.reload());
  hasLeftFirstPage = true;
}

function onTyping(event) {
  const isTooLong = [...box.value].length > box.dataset.longest;
  box.setCustomValidity(isTooLong ? box.dataset.tooLong : "");
  if (isTooLong) box.reportValidity();
  clearTimeout(typingTimer);
  // Results would replace a form that is half filled in.
  if (event.isComposing || document.querySelector("main form[method=post]")) return;
  typingTimer = setTimeout(searchAsTyped, TYPING_PAUSE_MS);
}

box?.addEventListener("input", onTyping);
box?.addEventListener("compositionend", onTyping);
box?.form.addEventListener("submit", () => {
  clearTimeout(typingTimer);
  pending?.abort();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.requestSubmit();
  if (target.dataset.ticks) {
    for (const each of document.getElementsByName(target.dataset.ticks)) each.checked = target.checked;
  }
});

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.copied) return;
  // navigator.clipboard is missing on plain HTTP, which is usual on a campus.
  getSelection().selectAllChildren(target.previousElementSibling);
  if (document.execCommand("copy")) target.textContent = target.dataset.copied;
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const stops = [box, ...document.querySelectorAll(".entries .title")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && stops.includes(event.target)) {
    stops[stops.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  }
  if (event.target.matches("input, textarea, select")) return;
  if (event.key === "/") {
    box?.select();
    box?.focus();
    event.preventDefault();
  }
  const relation = { "[": "prev", "]": "next" }[event.key];
  if (relation) document.querySelector(`a[rel=${relation}]`)?.click();
});

async function refresh() {
  const page = document.hidden ? null : await fetchPage(location.href).catch(() => null);
  const fresh = new Map([...(page?.querySelectorAll("[data-live]") ?? [])].map((e) => [e.dataset.live, e]));
  for (const part of document.querySelectorAll("[data-live]")) {
    const replacement = fresh.get(part.dataset.live);
    if (replacement && replacement.textContent !== part.textContent) part.replaceWith(replacement);
  }
  setTimeout(refresh, REFRESH_MS);
}

if (document.querySelector("[data-live]")) setTimeout(refresh, REFRESH_MS);
