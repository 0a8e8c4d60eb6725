// The groups and the reviewer's decisions. Nothing here draws.
"use strict";

const KINDS = ["identical", "same", "edited", "similar", "unverified"];
const dataElement = document.getElementById("data");
const data = JSON.parse(dataElement.textContent);
const reviewing = data.mode === "dedup";

/** One keeper and its copies. Members are known by their number; 0 is the sweep's own keeper. */
class Group {
  constructor({ record, thumbs, outlines, steps }, number) {
    this.number = number;
    this.record = record;
    this.members = [{ path: record.keep, kind: "identical", score: 1 }, ...record.copies].map((entry, at) => ({
      at,
      entry,
      path: entry.path,
      file: Object.hasOwn(record.files, entry.path) ? record.files[entry.path] : {},
      thumb: thumbs[at],
      outline: at ? outlines[at - 1] : null,
      step: steps?.[at - 1], // what `apply` would do without a review, under the sweep's keeper
    }));
    // Members that show the same picture share a number.
    const pictures = new Map();
    for (const member of this.members) {
      const { kind, same_as } = member.entry;
      member.picture = kind === "identical" || kind === "same" ? 0 : (pictures.get(same_as) ?? member.at);
      pictures.set(member.path, member.picture);
    }
    this.set({ keeper: 0, decisions: {} });
  }

  /** States are never changed in place, so an old one can be kept for undo. */
  set(state) {
    this.state = state;
    this.keeper = this.members[state.keeper];
    this.copies = this.members.filter((member) => member !== this.keeper);
    const staying = new Set([this.keeper.picture]);
    this.freed = 0;
    for (const copy of this.copies) {
      copy.kind = this.kindOf(copy);
      copy.decision = state.decisions[copy.at];
      copy.movable = copy.file.origin === "file" && !copy.file.reference;
      copy.planned = state.keeper === 0 ? copy.step : undefined;
      const unreviewed = copy.planned ? copy.planned.action === "move" : staying.has(copy.picture);
      copy.goes = copy.movable && (copy.decision ? copy.decision === "move" : unreviewed);
      if (copy.goes) this.freed += copy.file.size;
      else staying.add(copy.picture);
    }
  }

  get touched() {
    return this.state.keeper !== 0 || Object.keys(this.state.decisions).length > 0;
  }

  /** Under another keeper, a pair is no closer than the looser of the two was to the old one. */
  kindOf(copy) {
    if (this.keeper.at === 0) return copy.entry.kind;
    if (copy.file.hash === this.keeper.file.hash) return "identical";
    if (copy.picture === this.keeper.picture) return "same";
    return KINDS[Math.max(KINDS.indexOf(copy.entry.kind), KINDS.indexOf(this.keeper.entry.kind))];
  }

  /** The state with `decision` on `members`; no decision clears theirs. */
  deciding(members, decision) {
    const decisions = { ...this.state.decisions };
    for (const member of members) {
      if (member === this.keeper || (decision === "move" && !member.movable)) continue;
      if (decision) decisions[member.at] = decision;
      else delete decisions[member.at];
    }
    return { keeper: this.state.keeper, decisions };
  }

  /** The state with another keeper. Confirmations were given for the old one, so they lapse. */
  keeping(member) {
    const stands = ([at, decision]) =>
      Number(at) !== member.at && decision !== "move" && (decision === "keep" || member.decision !== "not a copy");
    return { keeper: member.at, decisions: Object.fromEntries(Object.entries(this.state.decisions).filter(stands)) };
  }

  /** One line of the groups file. */
  toRecord() {
    const changed = this.keeper.at !== 0;
    const first = new Map([[this.keeper.picture, this.keeper.path]]);
    const copies = this.copies.map((copy) => {
      const same_as = first.get(copy.picture) ?? null;
      if (same_as === null) first.set(copy.picture, copy.path);
      const score = Math.min(copy.entry.score, this.keeper.entry.score);
      const entry = changed ? { path: copy.path, kind: copy.kind, score, edits: [], same_as } : copy.entry;
      return { ...entry, decision: copy.decision };
    });
    const reason = changed ? "chosen by the reviewer" : this.record.reason;
    return { ...this.record, keep: this.keeper.path, copies, reason, swept: data.swept };
  }
}

const groups = data.items.map((item, number) => new Group(item, number));
const undoStack = [];
const storageKey = "huesift:" + dataElement.dataset.hash;
let unsaved = false;

/** Apply [group, state] pairs as one step that `undo` takes back. */
function change(changes) {
  undoStack.push(changes.map(([group]) => [group, group.state]));
  setStates(changes);
}

/** Returns the first group that was changed back. */
function undo() {
  const changes = undoStack.pop() ?? [];
  setStates(changes);
  return changes[0]?.[0];
}

function setStates(changes) {
  for (const [group, state] of changes) group.set(state);
  const states = groups.filter((group) => group.touched).map((group) => [group.number, group.state]);
  try {
    localStorage.setItem(storageKey, JSON.stringify(states));
    unsaved = false;
  } catch {
    unsaved = true; // storage is off or full, so leaving the page asks first
  }
}

function restore() {
  try {
    for (const [number, state] of JSON.parse(localStorage.getItem(storageKey)) ?? []) groups[number].set(state);
  } catch {
    // Storage is off: start afresh.
  }
}

/** ASCII only, like the file that `dedup` prints. */
function groupsFile() {
  const escape = (unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0");
  const lines = groups.map((group) => JSON.stringify(group.toRecord()).replace(/[^ -~]/g, escape) + "\n");
  return new Blob(lines, { type: "application/x-ndjson" });
}

const thumbChunks = new Map();

function thumbnail(number) {
  if (number < 0) return "";
  const chunk = Math.floor(number / data.chunk);
  if (!thumbChunks.has(chunk)) thumbChunks.set(chunk, document.getElementById("thumbs-" + chunk).textContent.split(","));
  const text = thumbChunks.get(chunk)[number % data.chunk];
  return text && "data:image/webp;base64," + text;
}
