// Actions, keys and clicks.

function commit(changes) {
  change(changes, current);
  relist();
}

/** Confirm the group's copies that are in sight, then go to its next one that is not, or else onwards. */
function confirmGroup() {
  const { group } = current;
  const waiting = group.passing.filter(canConfirm);
  const seen = waiting.filter(inSight);
  const guarded = group.passing.filter((copy) => inSight(copy) && isOpen(copy) && !isConfirmable(copy));
  const after = byId("zoom").open ? group.passing[group.passing.indexOf(current) + 1] : waiting.find((copy) => !seen.includes(copy));
  const next = after ?? listed[row + 1]?.passing[0];
  commit(seen.flatMap((copy) => deciding(copy, "move")));
  if (guarded.length) announce(printable(`Not confirmed: ${inWords(guarded.map((copy) => baseName(copy.path)))}. See what each has of its own, and use Move on it.`));
  if (next?.group.passing.includes(next)) goTo(next);
}

function showMore() {
  cardLimits.set(current.group, shown(current.group).length + MORE_CARDS);
  drawPage();
}

/** Do `action` to the image, or the group, under the cursor. */
function act(action) {
  const { group } = current;
  if (action === "more") return showMore();
  if (action === "confirm") return confirmGroup();
  if (action === "dismiss") return commit(group.passing.flatMap((copy) => deciding(copy, "not a copy")));
  if (current === group.keeper || (action === "move" && !current.movable)) return undefined;
  if (action === "keeper") return commit(keeping(current));
  return commit(deciding(current, current.decision === action ? undefined : action));
}

/** If the cursor has been scrolled away, bring it to a card in sight. Returns whether it was in sight already. */
function catchUp() {
  if (inSight(current)) return true;
  const members = [...cards.keys()].filter(inSight);
  if (members.length) point(members.find((member) => member !== member.group.keeper) ?? members[0]);
  else goTo(current);
  focusCursor();
  return false;
}

const onSeen = (action) => (event) => {
  if (!reviewing || !current || event.repeat) return;
  if (catchUp()) act(action);
  else announce("Nothing was decided, since the marked image was out of sight. Press the key again for this one.");
  focusCursor();
};

const stepping = (target) => () => current && catchUp() && goTo(target());

/** The member `step` places on, in this group or the next. */
function beside(step) {
  const { group } = current;
  const members = byId("zoom").open || data.mode === "gallery" ? group.passing : [group.keeper, ...group.passing];
  const other = listed[row + step]?.passing;
  return members[members.indexOf(current) + step] ?? other?.at(step > 0 ? 0 : -1);
}

function goToPage(page) {
  goTo(headOf(Math.min(page, Math.ceil(listed.length / PAGE_SIZE) - 1) * PAGE_SIZE));
  drawPage();
}

const turnPage = (step) => goToPage(Math.floor(row / PAGE_SIZE) + step);

function takeBack() {
  if (!undoSteps.length) return;
  const path = undo();
  relist();
  const isThere = (member) => member.path === path;
  const group = listed.find((one) => one.members.some(isThere));
  if (group) goTo(group.passing.find(isThere) ?? group.keeper);
  else announce(path ? printable(`Undone at ${baseName(path)}, which the filters hide.`) : "Undone.");
}

function toggleViewer() {
  if (byId("zoom").open) return byId("zoom").close();
  if (!current) return undefined;
  viewer.copy = null;
  byId("zoom").showModal();
  drawCursor();
  return focusCursor();
}

function download() {
  if (!reviewing) return;
  element("a", { href: URL.createObjectURL(groupsFile()), download: "decisions.jsonl" }).click();
  unsaved = false;
  drawSummary();
  showPlan();
}

async function load(input) {
  const [file] = input.files;
  try {
    const { all, known } = loadDecisions(await file.text());
    announce(`Loaded ${counted(known, "decision")}.` + (all > known ? ` ${figure(all - known)} more are about files that are not in this report.` : ""));
  } catch {
    announce(printable(`Nothing was loaded: ${file.name} is not a groups file in UTF-8.`));
  }
  input.value = "";
  relist();
}

const KEYS = {
  arrowdown: stepping(() => headOf(row + 1)),
  arrowup: stepping(() => headOf(row - 1)),
  arrowright: stepping(() => beside(1)),
  arrowleft: stepping(() => beside(-1)),
  "]": () => turnPage(1),
  "[": () => turnPage(-1),
  " ": () => current && (catchUp(), toggleViewer()),
  "/": () => byId("text").focus(),
  "?": () => byId("help").showModal(),
  m: onSeen("move"),
  l: onSeen("keep"),
  x: onSeen("not a copy"),
  k: onSeen("keeper"),
  enter: onSeen("confirm"),
  u: takeBack,
  d: download,
};
const VIEWER_KEYS = {
  f: flip,
  n: () => lookAtPlace(viewer.place + 1),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  0: () => lookAtPlace(-1),
};

function onKey(event) {
  const { target } = event;
  const key = event.key.toLowerCase();
  if (target.matches("#text, #page")) {
    if (key === "escape" || key === "enter") focusCursor();
    return;
  }
  const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(key); // AltGr types brackets
  const keys = byId("zoom").open ? { ...KEYS, ...VIEWER_KEYS } : KEYS;
  if (shortcut || document.querySelector("dialog[open]:not(#zoom)") || !Object.hasOwn(keys, key)) return;
  // A control that was reached with Tab keeps the keys that work it.
  if (["enter", " "].includes(key) && target.matches("button, a, input, select, summary")) return;
  if (key.startsWith("arrow") && target.matches("select")) return;
  event.preventDefault();
  keys[key](event);
}

/** The cursor follows the focus, and the pointer. */
function pointAt(target) {
  const section = target.closest(".group");
  const node = target.closest(".card") ?? (section?.contains(cards.get(current)) ? null : section?.querySelector(".card"));
  if (section && node) point(memberOfCard.get(node));
}

function onClick({ target, detail }) {
  pointAt(target);
  if (target.dataset.action) act(target.dataset.action);
  else if (target.closest(".well")) toggleViewer();
  // A clicked control must not swallow the next Enter or Space, and a redrawn one has lost the focus.
  if ((detail && target.closest("button, a, summary")) || target.dataset.action) focusCursor();
}

function connectFilters() {
  for (const kind of KINDS) {
    const others = () => filters.hidden.filter((one) => one !== kind);
    const click = () => setFilters({ hidden: filters.hidden.includes(kind) ? others() : [...others(), kind] });
    byId("kinds").append(element("button", { "data-kind": kind, title: `Show or hide: ${MEANINGS[kind]}`, click }));
  }
  byId("text").oninput = ({ target }) => setFilters({ text: target.value });
  byId("undecided").onchange = ({ target }) => (setFilters({ open: target.checked }), focusCursor());
  byId("order").onchange = ({ target }) => (setFilters({ order: target.value }), focusCursor());
  byId("page").onchange = ({ target }) => goToPage(Math.floor(Number(target.value)) - 1);
}

const BUTTONS = {
  previous: () => turnPage(-1),
  next: () => turnPage(1),
  onward: () => turnPage(1),
  undo: takeBack,
  download,
  load: () => byId("file").click(),
  total: showPlan,
  "help-button": KEYS["?"],
  "folder-filter": () => setFilters({ folders: [] }),
  "more-folders": () => drawFolders(Infinity),
  "zoom-in": VIEWER_KEYS["+"],
  "zoom-out": VIEWER_KEYS["-"],
  "zoom-fit": VIEWER_KEYS[0],
  "zoom-previous": KEYS.arrowleft,
  "zoom-next": KEYS.arrowright,
  "zoom-close": toggleViewer,
  flip,
  marks: () => ((viewer.marks = !viewer.marks), drawPanes()),
};

function start() {
  document.body.classList.add(data.mode);
  history.scrollRestoration = "manual";
  connectFilters();
  for (const [id, handler] of Object.entries(BUTTONS)) byId(id).onclick = () => handler();
  for (const button of byId("modes").querySelectorAll("[data-mode]")) button.onclick = () => showSide(button.dataset.mode);
  for (const dialog of document.querySelectorAll("dialog")) dialog.onclose = focusCursor;
  byId("file").onchange = ({ target }) => load(target);
  followPointers(byId("panes"));
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  addEventListener("focusin", ({ target }) => target.closest?.(".card") && pointAt(target));
  addEventListener("pagehide", savePlace);
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("storage", ({ key, newValue }) => onOtherTab(noteEntry(key ?? "", newValue)));
  if (reviewing) restoreDecisions();
  drawFolders();
  if (restorePlace()) toggleViewer();
  byId("text").value = filters.text;
  byId("undecided").checked = filters.open;
  byId("order").value = filters.order;
}

const stale = new Set();

/** Another tab's step arrives as one event for each entry, so they are gathered before the page is drawn. */
function onOtherTab(changed) {
  if (changed.length && !stale.size) {
    setTimeout(() => {
      refresh(stale);
      stale.clear();
      relist();
    });
  }
  for (const group of changed) stale.add(group);
}

start();
