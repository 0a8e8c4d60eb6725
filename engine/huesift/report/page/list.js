// Filters, pages and the cursor. Only one page of groups is ever in the document.

const PAGE_SIZE = 25;
const CARDS_AT_ONCE = 24;
const MORE_CARDS = 96;
const ORDERS = {
  found: (group) => group.number,
  space: (group) => -group.size,
  doubt: (group) => group.members.reduce((low, member) => Math.min(low, member.entry.score), 1),
};
const NOUNS = {
  dedup: { group: ["group"], copy: ["copy", "copies"], none: "No copies were found." },
  search: { group: ["query", "queries"], copy: ["result"], none: "No results." },
  gallery: { group: ["section"], copy: ["image"], none: "No images." },
}[data.mode];

const filters = { text: "", open: false, order: "found", hidden: [], folders: [] };
const cardLimits = new Map();
const cards = new Map(); // the members on this page, and their elements
let wells = new Map(); // their pictures, kept so that a redraw does not flicker
let kindCounts = new Map();
let listed = []; // the groups that pass the filters; each has the copies that do in `passing`
let row = 0; // the cursor: a place in `listed`
let current = null; // and a member of that group

const shown = (group) => [...(data.mode === "gallery" ? [] : [group.keeper]), ...group.passing.slice(0, cardLimits.get(group) ?? CARDS_AT_ONCE)];
const isInside = (folder, { path }) => path.startsWith(folder) && /[\\/]/.test(path.slice(folder.length - 1, folder.length + 1));

function mentions(member, text) {
  member.words ??= [member.path, ...Object.values(member.file.meta ?? {})].join("\n").toLowerCase();
  return member.words.includes(text);
}

/** With one folder, its copies and those of its keepers; with two, only in groups that reach into both. */
function inFolders(group) {
  if (!filters.folders.every((folder) => group.members.some((member) => isInside(folder, member)))) return [];
  const inside = (member) => filters.folders.some((folder) => isInside(folder, member));
  return filters.folders.length === 1 && inside(group.keeper) ? group.copies : group.copies.filter(inside);
}

/** Apply the filters. The cursor keeps its member if that is still listed, and otherwise its place. */
function relist() {
  const text = filters.text.toLowerCase();
  const column = current ? shown(current.group).indexOf(current) : 0;
  const rank = ORDERS[filters.order];
  kindCounts = new Map();
  listed = groups.filter((group) => {
    const named = !text || mentions(group.keeper, text);
    group.passing = (filters.folders.length ? inFolders(group) : group.copies).filter((copy) => {
      if (!(named || mentions(copy, text)) || (filters.open && !isOpen(copy))) return false;
      kindCounts.set(copy.kind, (kindCounts.get(copy.kind) ?? 0) + 1);
      return !filters.hidden.includes(copy.kind);
    });
    group.rank = rank(group);
    return group.passing.length || (named && !group.copies.length && data.mode === "search");
  });
  listed.sort((a, b) => a.rank - b.rank);
  const stayed = listed.includes(current?.group);
  row = Math.max(0, stayed ? listed.indexOf(current.group) : Math.min(row, listed.length - 1));
  const members = listed.length ? shown(listed[row]) : [];
  if (!members.includes(current)) current = members[Math.min(stayed ? column : Math.min(column, 1), members.length - 1)] ?? null;
  drawSummary();
  drawPage();
}

function setFilters(changed) {
  Object.assign(filters, changed);
  [row, current] = [0, null];
  relist();
  scrollTo(0, 0);
}

function drawSummary() {
  const copies = listed.flatMap((group) => group.passing);
  const filtered = listed.length < groups.length || listed.some((group) => group.passing.length < group.copies.length);
  const parts = [(filtered ? `${figure(listed.length)} of ` : "") + counted(groups.length, ...NOUNS.group), counted(copies.length, ...NOUNS.copy)];
  if (reviewing) {
    parts.push(`${figure(copies.filter(isOpen).length)} undecided`);
    if (filtered) parts.push(`${byteSize(totalOf(copies).freed)} to free`);
    byId("total").textContent = (filtered ? "In all, apply " : "apply ") + totalInWords();
    byId("undo").disabled = !undoSteps.length;
    byId("unsaved").hidden = !unsaved;
  }
  byId("summary").textContent = parts.join(" · ");
  for (const button of byId("kinds").children) {
    const { kind } = button.dataset;
    button.hidden = !kindCounts.has(kind);
    button.textContent = `${kind} ${figure(kindCounts.get(kind) ?? 0)}`;
    button.setAttribute("aria-pressed", !filters.hidden.includes(kind));
  }
  byId("folder-filter").hidden = !filters.folders.length;
  byId("folder-filter").textContent = printable(filters.folders.join(" and ")) + " ✕";
}

function section(group, wellOf) {
  const members = shown(group);
  const { passing, copies } = group;
  const more = passing.length - members.filter((member) => member.at !== group.keeper.at).length;
  const facts = [counted(copies.length, ...NOUNS.copy) + (reviewing ? `, ${byteSize(group.size)}` : "")];
  if (reviewing) facts.push(`${byteSize(totalOf(copies).freed)} to free`);
  if (reviewing && new Set(group.members.map(({ file }) => file.meta?.label).filter((label) => label !== undefined)).size > 1) facts.push("labels differ");
  if (passing.length < copies.length) facts.push(`${figure(copies.length - passing.length)} hidden by the filters`);
  const title = data.mode === "gallery" ? printable(group.record.keep) : `${reviewing ? "Group" : "Query"} ${figure(group.number + 1)}`;
  const confirm = { "data-action": "confirm", title: "Confirm the undecided copies in sight (Enter)", disabled: members.some(canConfirm) ? undefined : "" };
  for (const member of members) cards.set(member, card(member, wellOf(member)));
  const node = element(
    "section",
    { class: "group" },
    element(
      "div",
      { class: "heading" },
      element("h2", {}, title),
      element("span", {}, facts.join(" · ")),
      reviewing && element("button", confirm, "Confirm"),
      reviewing && element("button", { "data-action": "dismiss" }, ["Not a copy", "Neither is a copy"][passing.length - 1] ?? `None of these ${figure(passing.length)} is a copy`),
    ),
    element("div", { class: "cards" }, ...members.map((member) => cards.get(member)), more && element("button", { "data-action": "more" }, `${figure(more)} more`)),
  );
  node.style.setProperty("--cards", members.length);
  return node;
}

const canConfirm = (member) => reviewing && member !== member.group.keeper && isConfirmable(member);

function drawPage() {
  const page = Math.floor(row / PAGE_SIZE);
  const pages = Math.max(1, Math.ceil(listed.length / PAGE_SIZE));
  const old = wells;
  const wellOf = (member) => {
    const { keeper } = member.group;
    wells.set(member, old.get(member)?.keeper === keeper ? old.get(member) : { keeper, node: well(member) });
    return wells.get(member).node;
  };
  const { scrollY } = window;
  wells = new Map();
  cards.clear();
  const sections = listed.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map((group) => section(group, wellOf));
  const nothing = element("p", { class: "empty" }, groups.length ? "Nothing matches these filters." : NOUNS.none);
  byId("groups").replaceChildren(...(listed.length ? sections : [nothing]));
  scrollTo(0, scrollY);
  Object.assign(byId("page"), { value: page + 1, max: pages });
  byId("pages").textContent = `of ${figure(pages)}`;
  byId("pager").hidden = pages === 1;
  byId("previous").disabled = page === 0;
  byId("next").disabled = byId("onward").hidden = page === pages - 1;
  drawCursor();
}

function drawCursor() {
  if (byId("zoom").open && current === current?.group.keeper) current = current.group.passing[0] ?? current;
  document.querySelector(".current")?.classList.remove("current");
  cards.get(current)?.classList.add("current");
  if (!byId("zoom").open) return;
  if (current && current !== current.group.keeper) drawViewer(current);
  else byId("zoom").close();
}

/** Put the cursor on a member that passes the filters, drawing its page or more cards if need be. */
function point(member) {
  const { group } = member;
  const place = group.passing.indexOf(member);
  if (place >= (cardLimits.get(group) ?? CARDS_AT_ONCE)) cardLimits.set(group, place + MORE_CARDS);
  [row, current] = [listed.indexOf(group), member];
  if (cards.has(member)) drawCursor();
  else drawPage();
}

/** Give the keys back to the list, or to the large view. */
function focusCursor() {
  if (document.querySelector("dialog[open]:not(#zoom)")) return;
  const node = byId("zoom").open ? byId("panes") : cards.get(current);
  if (node) node.focus({ preventScroll: true });
  else document.activeElement.blur();
}

function goTo(member) {
  if (!member) return;
  point(member);
  const node = cards.get(current);
  if (shown(member.group).indexOf(current) < 2) node.closest(".group").scrollIntoView({ block: "nearest" });
  node.scrollIntoView({ block: "nearest" });
  focusCursor();
}

/** The first copy of the group at `place`, or of the nearest one. */
function headOf(place) {
  const group = listed[Math.max(0, Math.min(place, listed.length - 1))];
  return group && (group.passing[0] ?? group.keeper);
}

/** Whether the middle of the member's picture is on the screen, with nothing over it. */
function inSight(member) {
  if (byId("zoom").open) return member === current;
  const node = wells.get(member)?.node;
  const box = node?.getBoundingClientRect();
  return Boolean(node?.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)));
}

// The place in the list is kept for each report's address.
const placeKey = "huesift place " + location.pathname;

function savePlace() {
  const anchor = [...cards.keys()].find(inSight) ?? current;
  const zoom = byId("zoom").open;
  const place = anchor && { filters, zoom, cursor: pathHash(current.path), anchor: pathHash(anchor.path), top: cards.get(anchor).getBoundingClientRect().top };
  withStorage(() => localStorage.setItem(placeKey, JSON.stringify(place && { ...place, group: current.group.number })));
}

/** Returns whether the large view was open. */
function restorePlace() {
  const place = withStorage(() => JSON.parse(localStorage.getItem(placeKey)));
  const find = (members, hash) => members.find((member) => pathHash(member.path) === hash);
  const cursor = place && (find(groups[place.group]?.members ?? [], place.cursor) ?? find(groups.flatMap((group) => group.members), place.cursor));
  if (cursor) Object.assign(filters, place.filters);
  relist();
  if (!cursor || !listed.includes(cursor.group) || !(cursor === cursor.group.keeper || cursor.group.passing.includes(cursor))) return false;
  point(cursor);
  const anchor = find([cursor, ...cards.keys()], place.anchor) ?? cursor;
  scrollBy(0, cards.get(anchor).getBoundingClientRect().top - place.top);
  return place.zoom;
}
