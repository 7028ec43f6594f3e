// The only script of Hajer's pages. It builds no markup: it pages, filters and searches rows that Python rendered.

const PAGE_SIZE = 25;
/** @type {Record<string, string>} */
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&nbsp;": "\u00a0" };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

function setUpTheme() {
  const root = document.documentElement;
  /** @param {() => void} use */
  const withStorage = (use) => {
    try {
      use();
    } catch {
      // A sandboxed page has no storage, so the choice lasts until it closes.
    }
  };
  withStorage(() => (root.dataset.theme = localStorage.getItem("hajer-theme") ?? ""));
  byId("theme").hidden = false;
  byId("theme").addEventListener("click", () => {
    const theme = root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    const other = theme === "dark" ? "light" : "dark";
    root.dataset.theme = other;
    withStorage(() => localStorage.setItem("hajer-theme", other));
  });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("textarea, select, input:not([type=radio])")) return;
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll(".result")];
    const at = rows.findIndex((row) => row.contains(target));
    rows[at < 0 ? 0 : at + (event.key === "j" ? 1 : -1)]?.querySelector("summary")?.focus();
  }
}

/**
 * What a search looks in: a row's text without its labels. Users' text is escaped, so every "<" is our own.
 * @param {string} row
 */
function textOf(row) {
  return row
    .replace(/(?:<(?:h3|div><dt)>[\w ]+|<[^>]*>)+/g, " ")
    .replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity)
    .toLowerCase()
    .normalize();
}

/**
 * A pattern for each word and phrase. A phrase runs across line breaks, also those that JSON has escaped.
 * @param {string} query
 */
function patternsOf(query) {
  const terms = query
    .toLowerCase()
    .normalize()
    .matchAll(/"([^"]+)"|\S+/g);
  return [...terms].map(([word, phrase]) => {
    const literal = (phrase ?? word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return new RegExp(literal.replace(/\s+/g, "(?:\\s|\\\\[nrt])+"));
  });
}

/** @param {Element} result */
const keyOf = (result) => result.getAttribute("data-key") ?? "";

/**
 * Keeps `opened`, the keys of the open results, as the reader opens and closes them. The latest is last.
 * @param {Set<string>} opened @param {() => void} changed
 */
function watchResults(opened, changed) {
  /** @param {Event} event */
  const onToggle = ({ target }) => {
    if (!(target instanceof HTMLDetailsElement && target.matches(".result"))) return;
    if (target.open === opened.has(keyOf(target))) return;
    if (!opened.delete(keyOf(target))) opened.add(keyOf(target));
    changed();
  };
  addEventListener("toggle", onToggle, true);
}

const openKeys = () => [...document.querySelectorAll(".result[open]")].map(keyOf);

/** The server filters and pages these results, and opens those that the address names. */
function setUpServedResults() {
  const opened = new Set(openKeys());
  watchResults(opened, () => {
    const query = new URLSearchParams(location.search);
    query.delete("open");
    for (const key of opened.size ? opened : [""]) query.append("open", key);
    history.replaceState(null, "", `?${query}#${[...opened].at(-1) ?? "results"}`);
  });
  // Back may restore a choice that the page does not show.
  addEventListener("pageshow", () => [...document.forms].forEach((form) => form.reset()));
}

/**
 * A large report carries its later rows in blocks: NUL-separated, deflated, then base64.
 * @param {Element} block
 */
async function unpack(block) {
  const binary = atob(block.textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\0");
}

/** @param {HTMLFormElement} form */
function setUpResults(form) {
  const list = byId("result-list");
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const everyRow = Array.from({ length: Number(list.dataset.total) }, (_, row) => row);
  /** @type {(Element | undefined)[]} */
  const elements = [...list.children];
  const markup = [...list.children].map((element) => element.outerHTML);
  const texts = markup.map(textOf);
  let matches = everyRow;
  let first = 0;
  let isTyping = false;
  const openAtFirst = openKeys();
  const opened = new Set(openAtFirst);
  const sectionLinks = document.querySelectorAll('.skip, nav a, .notice a[href^="#"]');

  const unpacked = (async () => {
    for (const block of document.querySelectorAll(".packed-rows")) {
      for (const row of await unpack(block)) {
        markup.push(row);
        texts.push(textOf(row));
      }
    }
  })();

  /** @param {number} row */
  function elementOf(row) {
    elements[row] ??= document.createRange().createContextualFragment(markup[row] ?? "").children[0];
    return /** @type {Element} */ (elements[row]);
  }

  async function everyRowReady() {
    list.ariaBusy = "true";
    await unpacked;
    list.ariaBusy = "false";
  }

  /** @param {number} start */
  async function show(start) {
    first = start;
    if (matches.slice(first, first + PAGE_SIZE).some((row) => row >= markup.length)) await everyRowReady();
    const rows = matches.slice(first, first + PAGE_SIZE);
    for (const element of rows.map(elementOf)) element.toggleAttribute("open", opened.has(keyOf(element)));
    list.replaceChildren(...rows.map(elementOf));
    const [from, to, all] = [first + 1, first + rows.length, matches.length].map((n) => n.toLocaleString("en"));
    const count = `${all} result${matches.length === 1 ? "" : "s"}`;
    byId("count").textContent = matches.length > PAGE_SIZE ? `${from}–${to} of ${count}` : count;
    byId("no-match").hidden = rows.length > 0;
    byId("previous").hidden = first === 0;
    byId("next").hidden = first + PAGE_SIZE >= matches.length;
  }

  async function filter() {
    if (search.value) await everyRowReady();
    matches = everyRow;
    // Each choice lists the rows that it keeps.
    for (const choice of form.querySelectorAll(":checked[data-rows]")) {
      const kept = new Set(choice.getAttribute("data-rows")?.match(/\d+/g)?.map(Number));
      matches = matches.filter((row) => kept.has(row));
    }
    for (const pattern of patternsOf(search.value)) matches = matches.filter((row) => pattern.test(texts[row] ?? ""));
  }

  /** Puts what the list shows into the address, and into the links to other sections. */
  function record(section = "results", isNewEntry = false) {
    const chosen = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
    const query = new URLSearchParams(chosen);
    if (first) query.set("page", String(first / PAGE_SIZE + 1));
    const shown = [...list.children].map(keyOf);
    const [open, usual] = [[...opened], openAtFirst].map((keys) => keys.filter((key) => shown.includes(key)).join("-"));
    if (open !== usual) query.set("open", open ?? "");
    const state = query.size ? `?${query}` : "";
    for (const link of sectionLinks) link.setAttribute("href", link.getAttribute("href")?.split("?")[0] + state);
    if (section) history[isNewEntry ? "pushState" : "replaceState"](null, "", `#${section}${state}`);
  }

  /** @param {string} key */
  async function rowOf(key) {
    const find = () => markup.findIndex((row) => row.startsWith(`<details class="result" data-key="${key}"`));
    if (find() < 0) await everyRowReady();
    return find();
  }

  /** Shows what the address says: `#SECTION?outcome=failed&page=2&open=KEY-KEY`, or `#r12` for one row. */
  async function follow() {
    const [, number, section = "", state] = /^#(?:r(\d+)$|(\w*)\??(.*))/.exec(location.hash) ?? [];
    const query = new URLSearchParams(state);
    isTyping = false;
    form.reset();
    for (const [name, value] of query) {
      const field = form.elements.namedItem(name);
      if (field && "value" in field) field.value = value;
    }
    const keys = query.get("open")?.split("-").filter(Boolean) ?? [];
    if (Number(number) >= markup.length) await everyRowReady();
    if (markup[Number(number)]) keys.push(keyOf(elementOf(Number(number))));
    opened.clear();
    for (const key of number || query.has("open") ? keys : openAtFirst) opened.add(key);
    await filter();
    // The result decides the page: in a report that was written again, it may have moved.
    const row = keys.length ? await rowOf(keys.at(-1) ?? "") : -1;
    const place = matches.indexOf(row);
    const page = place < 0 ? (parseInt(query.get("page") ?? "") || 1) - 1 : Math.floor(place / PAGE_SIZE);
    await show(Math.max(0, Math.min(page, Math.ceil(matches.length / PAGE_SIZE) - 1)) * PAGE_SIZE);
    record(number ? "results" : section);
    if (place >= 0 && (number || section === "results")) goTo(elementOf(row));
    else if (section) goTo(document.getElementById(section));
  }

  /** A search is one step back, however many letters it took. */
  async function onChoice(isSearch = false) {
    const isNewEntry = !(isSearch && isTyping);
    isTyping = isSearch;
    await filter();
    await show(0);
    record("results", isNewEntry);
  }

  /** @param {Element | null} part */
  function goTo(part) {
    part?.scrollIntoView();
    const start = part?.matches("#results, .result") ? part.querySelector("summary") : part;
    if (start instanceof HTMLElement) start.focus({ preventScroll: true });
  }

  /** @param {number} pages */
  async function turn(pages) {
    await show(first + pages * PAGE_SIZE);
    isTyping = false;
    record("results", true);
    goTo(byId("results"));
  }

  watchResults(opened, record);
  form.addEventListener("input", ({ target }) => void onChoice(target === search));
  form.addEventListener("submit", (event) => event.preventDefault());
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) {
      event.preventDefault();
      list.querySelector("summary")?.focus();
    }
  });
  byId("clear").addEventListener("click", () => {
    form.reset();
    void onChoice();
    search.focus();
  });
  byId("previous").addEventListener("click", () => void turn(-1));
  byId("next").addEventListener("click", () => void turn(1));
  addEventListener("hashchange", () => void follow());
  // A link to the present address fires no hashchange.
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a")?.href === location.href) void follow();
  });
  form.hidden = byId("pager").hidden = false;
  void follow();
}

setUpTheme();
addEventListener("keydown", onKey);
const filters = document.getElementById("result-filters");
if (filters instanceof HTMLFormElement) setUpResults(filters);
else if (document.querySelector("#results")) setUpServedResults();
