// Every page works without this file.
document.documentElement.classList.add("scripted");

const TYPING_PAUSE_MS = 90;
const READING_PAUSE_MS = 4000;
const REFRESH_MS = 2000;
const box = document.querySelector("form.search input");
const interruption = document.querySelector("#interruption");
const unreachable = () => paragraph("notice bad", interruption.dataset.unreachable);

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// The address holds the whole of a search. Each control is drawn from it, and none keeps a state.

let typingTimer, pending, shownAddress = location.pathname + location.search;

function withoutBlanks({ target, formData }) {
  if (target.getAttribute("method")) return;
  for (const [name, value] of [...formData]) {
    if (!value || (name === "sort" && value === "relevance")) formData.delete(name);
  }
}

function paragraph(className, textContent) {
  return Object.assign(document.createElement("p"), { className, textContent });
}

// Show this in place of the page's content, or with nothing show the content again.
function interrupt(message) {
  interruption.replaceChildren(message || "");
  document.querySelector("main").hidden = Boolean(message);
}

function showCurrentTab() {
  const tab = document.querySelector(".tabs [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2;
}

// Each search has one entry in the history, which edits in place replace.
let currentSearch = 0, rememberedSearch, lastEdit = 0;

function beginSearch() {
  currentSearch += 1;
}

function beforeTyping({ timeStamp, isComposing }) {
  // An input method selects the text that it is composing.
  const isReplacingAll = !isComposing && box.selectionEnd - box.selectionStart === box.value.length;
  if (isReplacingAll || !box.value || timeStamp - lastEdit > READING_PAUSE_MS) beginSearch();
  lastEdit = timeStamp;
}

function remember(url, search) {
  const isSameEntry = search === rememberedSearch || url === location.href;
  history[isSameEntry ? "replaceState" : "pushState"](null, "", url);
  rememberedSearch = search;
  shownAddress = location.pathname + location.search;
}

async function searchAsTyped() {
  pending?.abort();
  const hasResults = location.href.startsWith(box.form.action);
  if (!box.value.trim()) return interrupt(hasResults && paragraph("empty", interruption.dataset.noQuery));
  if (!box.validity.valid) return;
  const { signal } = (pending = new AbortController());
  const query = box.value, search = currentSearch;
  const url = `${box.form.action}?${new URLSearchParams(new FormData(box.form))}`;
  // The header keeps a keystroke out of the statistics.
  const page = await fetchPage(url, { signal, headers: { "X-Keystroke": "1" } }).catch(() => null);
  if (signal.aborted) return;
  if (!page?.querySelector("main")) return interrupt(unreachable());
  for (const part of ["main", "footer"]) {
    document.querySelector(part).replaceWith(page.querySelector(part));
  }
  document.title = page.title;
  box.defaultValue = query;
  interrupt(null);
  remember(url, search);
  showCurrentTab();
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

box?.addEventListener("beforeinput", beforeTyping);
box?.addEventListener("compositionstart", beforeTyping);
box?.addEventListener("blur", beginSearch);
box?.addEventListener("input", onTyping);
box?.addEventListener("compositionend", onTyping);
box?.form.addEventListener("submit", () => {
  beginSearch();
  clearTimeout(typingTimer);
  pending?.abort();
});
document.addEventListener("formdata", withoutBlanks);
addEventListener("popstate", () => {
  if (shownAddress !== location.pathname + location.search) location.reload();
});
addEventListener("pageshow", ({ persisted }) => {
  // A page that Back has kept still shows the choice that led away from it.
  if (persisted) for (const form of document.forms) if (!form.getAttribute("method")) form.reset();
  if (persisted) interrupt(null);
  showCurrentTab();
});

document.addEventListener("change", ({ target }) => {
  if (target.name === "sort" && target.form.elements.reverse) target.form.elements.reverse.checked = false;
  if (target.matches(".filters :is(select, [type=checkbox])")) target.form.requestSubmit();
  if (target.dataset.ticks) {
    for (const each of document.getElementsByName(target.dataset.ticks)) each.checked = target.checked;
  }
});

// A new page would have to come without the password that was typed.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!submitter?.matches(".in-place")) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, submitter));
  submitter.disabled = true;
  const page = await fetchPage(form.getAttribute("action"), { method: "POST", body }).catch(() => null);
  submitter.disabled = false;
  const outcome = page?.querySelector("#notices .notice, .hero [role=alert]");
  const notice = outcome ?? unreachable();
  document.querySelector("#notices").replaceChildren(notice);
  notice.scrollIntoView({ block: "nearest" });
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
