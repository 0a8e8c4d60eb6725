
// Filters, pages, the cursor and the keyboard. Only one page of groups is ever in the document.

const PAGE_SIZE = 25;
const CARDS_AT_ONCE = 24;
const ORDERS = {
  found: (group) => group.number,
  space: (group) => -group.copies.reduce((sum, copy) => sum + copy.file.size, 0),
  doubt: (group) => group.members.reduce((low, member) => Math.min(low, member.entry.score), 1),
};

const byId = (id) => document.getElementById(id);
const hiddenKinds = new Set();
const cardLimits = new Map();
const sections = new Map(); // the groups on this page, and their elements
let listed = []; // the groups that pass the filters
let row = 0; // the cursor: a place in `listed`
let column = 0; // and a place among that group's cards

const undecided = (copy) => copy.movable && !copy.decision;
const passing = (group) => group.copies.filter((copy) => !hiddenKinds.has(copy.kind));
const shown = (group) => [group.keeper, ...passing(group).slice(0, cardLimits.get(group) ?? CARDS_AT_ONCE)];
// A similar image is another picture, so it moves only when it is picked out by itself.
const confirmable = (group) => shown(group).slice(1).filter((copy) => undecided(copy) && copy.kind !== "similar");
const current = () => listed[row] && shown(listed[row])[column];

function filter() {
  const text = byId("text").value.toLowerCase();
  const open = byId("undecided").checked;
  const passes = (group) =>
    (!group.copies.length || passing(group).some((copy) => !open || undecided(copy))) &&
    (!text || group.members.some((member) => member.path.toLowerCase().includes(text)));
  const rank = ORDERS[byId("order").value];
  const ranked = groups.filter(passes).map((group) => [rank(group), group]);
  listed = ranked.sort((a, b) => a[0] - b[0]).map(([, group]) => group);
  row = column = 0;
  drawPage();
  drawSummary();
}

function drawSummary() {
  const counts = new Map();
  let copies = 0, freed = 0, reviewed = 0;
  for (const group of groups) {
    for (const copy of group.copies) counts.set(copy.kind, (counts.get(copy.kind) ?? 0) + 1);
    copies += group.copies.length;
    freed += group.freed;
    reviewed += group.touched;
  }
  const bold = (text) => element("b", {}, text);
  const parts = reviewing
    ? [bold(counted(groups.length, "group")), ` · ${counted(copies, "copy", "copies")} · up to `, bold(byteSize(freed)),
       ` to free · ${reviewed.toLocaleString("en")} reviewed`]
    : [bold(counted(groups.length, "query", "queries")), ` · ${counted(copies, "result")}`];
  if (listed.length < groups.length) parts.push(` · ${listed.length.toLocaleString("en")} shown`);
  byId("summary").replaceChildren(...parts);
  for (const button of byId("kinds").children) {
    const { kind } = button.dataset;
    button.hidden = !counts.has(kind);
    button.textContent = `${kind} ${(counts.get(kind) ?? 0).toLocaleString("en")}`;
    button.setAttribute("aria-pressed", !hiddenKinds.has(kind));
  }
}

function drawPage() {
  const page = Math.floor(row / PAGE_SIZE);
  const pages = Math.max(1, Math.ceil(listed.length / PAGE_SIZE));
  sections.clear();
  for (const group of listed.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)) {
    sections.set(group, element("section", { class: "group" }));
    drawGroup(group);
  }
  const nothing = groups.length ? "Nothing matches these filters." : reviewing ? "No copies were found." : "No results.";
  byId("groups").replaceChildren(...(listed.length ? sections.values() : [element("p", { class: "empty" }, nothing)]));
  Object.assign(byId("page"), { value: page + 1, max: pages });
  byId("pages").textContent = `of ${pages.toLocaleString("en")}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = byId("onward").hidden = page === pages - 1;
  byId("confirm-page").hidden = !listed.length;
  scrollTo(0, 0);
  drawCursor();
}

function drawGroup(group) {
  const section = sections.get(group);
  if (!section) return;
  const members = shown(group);
  const more = passing(group).length + 1 - members.length;
  const filtered = group.members.length - members.length - more;
  const facts = [reviewing ? counted(group.copies.length, "copy", "copies") : counted(group.copies.length, "result")];
  if (filtered) facts.push(`${filtered} hidden by the filter`);
  if (group.freed && reviewing) facts.push(`${byteSize(group.freed)} to free`);
  section.style.setProperty("--cards", members.length);
  section.replaceChildren(
    element(
      "div",
      { class: "heading" },
      element("h2", {}, `${reviewing ? "Group" : "Query"} ${(group.number + 1).toLocaleString("en")}`),
      element("span", {}, facts.join(" · ")),
      reviewing && element("button", { "data-action": "confirm", title: "Confirm the undecided copies (Enter)" }, "Confirm"),
      reviewing && element("button", { "data-action": "dismiss" }, "None is a copy"),
    ),
    element(
      "div",
      { class: "cards" },
      ...members.map((member) => card(group, member)),
      more && element("button", { "data-action": "more" }, `${more.toLocaleString("en")} more`),
    ),
  );
}

function drawCursor() {
  document.querySelector(".current")?.classList.remove("current");
  const group = listed[row];
  if (!group) return undefined;
  column = Math.max(0, Math.min(column, shown(group).length - 1));
  const node = sections.get(group).querySelectorAll(".card")[column];
  node.classList.add("current");
  if (byId("zoom").open) drawZoom();
  return node;
}

function drawZoom() {
  const group = listed[row];
  const copy = shown(group)[Math.max(column, 1)];
  const outline = group.keeper.at === 0 ? copy?.outline : null;
  byId("zoom").replaceChildren(card(group, group.keeper, outline), ...(copy ? [card(group, copy)] : []));
}

function toggleZoom() {
  if (byId("zoom").open) return byId("zoom").close();
  if (column === 0) goTo(row, 1);
  drawZoom();
  byId("zoom").showModal();
  document.activeElement.blur();
}

function goTo(newRow, newColumn) {
  if (!listed.length) return;
  row = Math.max(0, Math.min(newRow, listed.length - 1));
  column = newColumn;
  if (column >= shown(listed[row]).length && column <= passing(listed[row]).length) act("more");
  if (!sections.has(listed[row])) drawPage();
  drawCursor().scrollIntoView({ block: "nearest" });
}

function goToPage(page) {
  const last = Math.ceil(listed.length / PAGE_SIZE) - 1;
  goTo(Math.max(0, Math.min(page, last)) * PAGE_SIZE, 0);
  drawPage();
}

const turnPage = (step) => goToPage(Math.floor(row / PAGE_SIZE) + step);

function commit(changes) {
  change(changes);
  for (const [group] of changes) drawGroup(group);
  drawSummary();
  drawCursor();
}

/** Do `action` to the image, or the group, under the cursor. Only images on show are ever decided. */
function act(action) {
  const group = listed[row];
  const member = current();
  if (action === "more") {
    cardLimits.set(group, shown(group).length - 1 + 4 * CARDS_AT_ONCE);
    drawGroup(group);
    drawCursor();
  } else if (!reviewing) {
    return;
  } else if (action === "confirm") {
    commit([[group, group.deciding(confirmable(group), "move")]]);
  } else if (action === "dismiss") {
    commit([[group, group.deciding(shown(group), "not a copy")]]);
  } else if (member === group.keeper) {
    return;
  } else if (action === "keeper") {
    column = 0;
    commit([[group, group.keeping(member)]]);
  } else {
    commit([[group, group.deciding([member], member.decision === action ? undefined : action)]]);
  }
}

function takeBack() {
  const group = undo();
  for (const onPage of sections.keys()) drawGroup(onPage);
  drawSummary();
  goTo(listed.includes(group) ? listed.indexOf(group) : row, column);
}

function download() {
  if (!reviewing) return;
  const href = URL.createObjectURL(groupsFile());
  element("a", { href, download: "decisions.jsonl" }).click();
  unsaved = false;
}

const KEYS = {
  arrowdown: () => goTo(row + 1, Math.min(column, 1)),
  arrowup: () => goTo(row - 1, Math.min(column, 1)),
  arrowright: () => goTo(row, column + 1),
  arrowleft: () => goTo(row, column - 1),
  "]": () => turnPage(1),
  "[": () => turnPage(-1),
  " ": toggleZoom,
  "/": () => byId("text").focus(),
  "?": () => byId("help").showModal(),
  m: () => act("move"),
  l: () => act("keep"),
  x: () => act("not a copy"),
  k: () => act("keeper"),
  u: takeBack,
  d: download,
  enter: () => {
    act("confirm");
    goTo(row + 1, 1);
  },
};

function onKey(event) {
  const key = event.key.toLowerCase();
  const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(key); // AltGr types brackets
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (key === "escape" || key === "enter") event.target.blur();
    return;
  }
  if (shortcut || byId("help").open || !Object.hasOwn(KEYS, key) || !listed.length) return;
  if ((key === "enter" || key === " ") && event.target.matches("button, a, input")) return;
  event.preventDefault();
  KEYS[key]();
}

function onClick(event) {
  const { target } = event;
  const section = target.closest(".group");
  const node = target.closest(".card");
  if (section) row = listed.indexOf([...sections].find(([, drawn]) => drawn === section)[0]);
  if (node) column = shown(listed[row]).findIndex((member) => member.at === Number(node.dataset.at));
  if (target.dataset.action) act(target.dataset.action);
  else if (target.closest(".well") || target === byId("zoom")) toggleZoom();
  if (section) drawCursor();
  // A clicked button must not swallow the next Enter or Space.
  if (event.detail && target.matches("button, [type=checkbox]")) target.blur();
}

function start() {
  document.body.classList.add(data.mode);
  for (const kind of KINDS) {
    const button = element("button", { "data-kind": kind, title: "Show or hide this kind" });
    button.onclick = () => {
      if (!hiddenKinds.delete(kind)) hiddenKinds.add(kind);
      filter();
    };
    byId("kinds").append(button);
  }
  for (const id of ["text", "undecided", "order"]) byId(id).oninput = filter;
  byId("page").onchange = () => goToPage(Math.floor(Number(byId("page").value)) - 1);
  byId("previous").onclick = () => turnPage(-1);
  byId("next").onclick = byId("onward").onclick = () => turnPage(1);
  byId("zoom").onclose = () => byId("zoom").open || byId("zoom").replaceChildren();
  byId("download").onclick = download;
  byId("help-button").onclick = KEYS["?"];
  byId("confirm-page").onclick = () =>
    commit([...sections.keys()].map((group) => [group, group.deciding(confirmable(group), "move")]));
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  restore();
  filter();
}

start();
