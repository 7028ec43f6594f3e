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
    .toLowerCase();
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
    for (const [word, phrase] of search.value.toLowerCase().matchAll(/"([^"]+)"|\S+/g)) {
      matches = matches.filter((row) => texts[row]?.includes(phrase ?? word));
    }
    await show(0);
  }

  /** Follows `#r12`, a result, or `#results?outcome=failed`, a selection. */
  async function follow() {
    const [, row, query] = /^#(?:r(\d+)|results\?(.*))$/.exec(location.hash) ?? [];
    if (row === undefined && query === undefined) return;
    form.reset();
    for (const [name, value] of new URLSearchParams(query)) {
      const field = form.elements.namedItem(name);
      if (field && "value" in field) field.value = value;
    }
    await filter();
    if (row === undefined) {
      goToList();
    } else if (Number(row) < everyRow.length) {
      await show(Number(row) - (Number(row) % PAGE_SIZE));
      const element = elementOf(Number(row));
      element.setAttribute("open", "");
      element.scrollIntoView();
      element.querySelector("summary")?.focus({ preventScroll: true });
    }
  }

  function onChoice() {
    void filter();
    const chosen = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
    history.replaceState(null, "", `#results${chosen.length ? `?${new URLSearchParams(chosen)}` : ""}`);
  }

  function goToList() {
    byId("results").scrollIntoView();
    list.querySelector("summary")?.focus({ preventScroll: true });
  }

  /** @param {number} pages */
  async function turn(pages) {
    await show(first + pages * PAGE_SIZE);
    goToList();
  }

  form.addEventListener("input", onChoice);
  form.addEventListener("submit", (event) => event.preventDefault());
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) {
      event.preventDefault();
      list.querySelector("summary")?.focus();
    }
  });
  byId("clear").addEventListener("click", () => {
    form.reset();
    onChoice();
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
  void show(0).then(follow);
}

setUpTheme();
addEventListener("keydown", onKey);
const filters = document.getElementById("result-filters");
if (filters instanceof HTMLFormElement) setUpResults(filters);
