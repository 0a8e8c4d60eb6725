// Decisions, as the browser keeps them. Each has an entry of its own, so tabs never overwrite each other's:
//   "huesift/<hash of the content>/<hash of the path>"  ->  "<decision>/<hash of the keeper it was made against>[/twinned]"
// Nothing in an entry depends on the report, so a later sweep finds it too.

const DECISIONS = ["move", "keep", "not a copy"];
const UNDO_STEPS = 200;
const entries = new Map(); // content hash -> path hash -> value
const groupsByHash = new Map();
const undoKey = "huesift undo " + location.pathname;
let undoSteps = [];
let unsaved = false; // the browser's storage is off or full

/** The result of `use`, or undefined if the browser refuses it storage. */
function withStorage(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

/** FNV-1a. Every local page can read the storage, so it holds no names. */
function pathHash(path) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < path.length; at++) hash = Math.imul(hash ^ path.charCodeAt(at), 0x01000193);
  return (hash >>> 0).toString(36);
}

const entryKey = (hash, path) => `huesift/${hash}/${pathHash(path)}`;

function entryValue(key) {
  const [, hash, name] = key.split("/");
  return entries.get(hash)?.get(name) ?? null;
}

/** Note one entry, and return the groups that it bears on. */
function noteEntry(key, value) {
  const [prefix, hash, name] = key.split("/");
  if (prefix !== "huesift" || !groupsByHash.has(hash)) return [];
  if (!entries.has(hash)) entries.set(hash, new Map());
  if (value === null) entries.get(hash).delete(name);
  else entries.get(hash).set(name, value);
  return groupsByHash.get(hash);
}

/** Each member's entry. One whose path is gone passes to an undecided file with that content: it was renamed. */
function entriesOf(group) {
  const members = group.members.filter((member) => entries.get(member.file.hash)?.size);
  const unclaimed = new Map([...new Set(members.map(({ file }) => file.hash))].map((hash) => [hash, new Map(entries.get(hash))]));
  const found = new Map();
  for (const renamed of [false, true]) {
    for (const member of members) {
      const left = unclaimed.get(member.file.hash);
      const name = renamed ? left.keys().next().value : pathHash(member.path);
      if (found.has(member) || !left.has(name)) continue;
      const [decision, against, twinned] = left.get(name).split("/");
      if (renamed && (twinned || (member.at === 0 && decision !== "keeper"))) continue;
      found.set(member, { key: `huesift/${member.file.hash}/${name}`, decision, against, renamed });
      left.delete(name);
    }
  }
  return found;
}

/** Set the keeper and the decisions of a group from the entries. */
function readDecisions(group) {
  const found = entriesOf(group);
  const keeper = [...found].find(([, { decision }]) => decision === "keeper")?.[0] ?? group.members[0];
  if (keeper !== group.keeper) group.keep(keeper);
  const pictures = new Map(found.size ? group.members.map((member) => [member.file.hash, member.picture]) : []);
  for (const member of group.members) {
    const { key, decision, against, renamed } = found.get(member) ?? {};
    member.entryKey = key;
    member.decision = undefined;
    if (member === keeper || !DECISIONS.includes(decision)) continue;
    const samePair = against === keeper.file.hash;
    const samePictures = samePair || pictures.get(against) === keeper.picture;
    if (decision === "move") {
      // A confirmation passes to another name or keeper only if it gives up nothing that the reviewer was not shown.
      const stands = (samePair && !renamed) || (samePictures && !group.holdsOf(member).length);
      if (stands && member.movable) member.decision = decision;
    } else if (samePictures) member.decision = decision;
    else if (decision === "keep" || pictures.has(against)) member.decision = "keep";
  }
}

function refresh(changed) {
  changed = new Set(changed);
  changed.forEach(readDecisions);
  replan(changed);
}

function writeEntries(changes) {
  for (const [key, value] of changes) {
    const write = () => (value === null ? localStorage.removeItem(key) : localStorage.setItem(key, value)) ?? true;
    if (!withStorage(write)) unsaved = true;
  }
  withStorage(() => sessionStorage.setItem(undoKey, JSON.stringify(undoSteps)));
  const touched = new Set([...changes].map(([key, value]) => noteEntry(key, value)));
  refresh([...touched].flat());
}

/** Write [key, value] pairs as one step that `undo` takes back. A step that changes nothing is not recorded. */
function change(changes, member) {
  const real = [...new Map(changes)].filter(([key, value]) => entryValue(key) !== value);
  if (!real.length) return;
  const before = real.map(([key, value]) => [key, entryValue(key), value]);
  undoSteps = [...undoSteps, { before, path: member?.path }].slice(-UNDO_STEPS);
  writeEntries(real);
}

/** Take back the last step, but for entries that another tab has changed since. Returns the path it was made at. */
function undo() {
  const { before = [], path } = undoSteps.pop() ?? {};
  writeEntries(before.filter(([key, , value]) => entryValue(key) === value));
  return path;
}

/** One of several equal files may be confirmed just because another stays, so that must not pass for a rename. */
function storedAs(decision, hash, keeperHash, countOf) {
  return `${decision}/${keeperHash}` + (decision === "move" && countOf(hash) > 1 ? "/twinned" : "");
}

/** The changes that give `member` a decision, or none. */
function deciding(member, decision) {
  const { file, path, group } = member;
  const key = entryKey(file.hash, path);
  const countOf = (hash) => group.copies.filter((copy) => copy.file.hash === hash).length;
  return [[member.entryKey ?? key, null], [key, decision ? storedAs(decision, file.hash, group.keeper.file.hash, countOf) : null]];
}

/** The changes that make `member` the keeper. Confirmations were given for the old one, so they lapse. */
function keeping(member) {
  const { group } = member;
  const lapsing = group.members.filter((other) => other === group.keeper || other.decision === "move");
  return [...lapsing.flatMap((other) => deciding(other)), ...deciding(member, member.at ? "keeper" : undefined)];
}

/** Take over the decisions in the text of a groups file. Returns how many it has, and how many are about these files. */
function loadDecisions(text) {
  // Records may be one a line, indented, or in one array.
  const records = JSON.parse(`[${text.replace(/}\s*\n\s*{/g, "},{")}]`).flat();
  const changes = [];
  const counts = { all: 0, known: 0 };
  for (const { keep, copies, files = {} } of records) {
    const hashOf = (path) => files[path]?.hash;
    const made = copies.map(({ path, decision }) => [path, String(decision).trim().toLowerCase()]).filter(([, word]) => DECISIONS.includes(word));
    if (keep !== (Object.keys(files)[0] ?? keep)) {
      // The sweep's own keeper is the first of `files`, so this one was chosen.
      for (const { keeper } of groupsByHash.get(hashOf(keep)) ?? []) changes.push(...deciding(keeper));
      made.push([keep, "keeper"]);
    }
    const known = made.filter(([path]) => groupsByHash.has(hashOf(path)));
    const byHash = Map.groupBy(copies, ({ path }) => hashOf(path));
    for (const [path, decision] of known) {
      const hash = hashOf(path);
      changes.push([entryKey(hash, path), storedAs(decision, hash, hashOf(keep), () => byHash.get(hash).length)]);
    }
    counts.all += made.length;
    counts.known += known.length;
  }
  change(changes);
  return counts;
}

function restoreDecisions() {
  for (const group of groups) for (const hash of new Set(group.members.map(({ file }) => file.hash))) addTo(groupsByHash, hash, group);
  for (const [key, value] of withStorage(() => Object.entries(localStorage)) ?? []) noteEntry(key, value);
  undoSteps = withStorage(() => JSON.parse(sessionStorage.getItem(undoKey))) ?? [];
  refresh(groups);
}
