// The groups, and the file that they are saved as. Nothing here draws.
"use strict";

const KINDS = ["identical", "same", "edited", "similar", "unverified"];
const data = JSON.parse(document.getElementById("data").textContent);
const reviewing = data.mode === "dedup";
const CHOSEN = "chosen by the reviewer";

function addTo(map, key, value) {
  if (map.has(key)) map.get(key).push(value);
  else map.set(key, [value]);
}

/** A keeper and its copies, or a query and its results. Member 0 is the sweep's own keeper. */
class Group {
  constructor({ record, members }, number) {
    this.number = number;
    this.record = record;
    this.members = members;
    const pictures = new Map(); // members that show the same picture share a number
    members.forEach((member, at) => {
      const entry = at ? record.copies[at - 1] : { path: record.keep, kind: "identical", score: 1 };
      const { path, kind, same_as } = entry;
      const file = Object.hasOwn(record.files, path) ? record.files[path] : {};
      const picture = kind === "identical" || kind === "same" ? 0 : (pictures.get(same_as) ?? pictures.get(file.hash) ?? at);
      pictures.set(path, picture).set(file.hash ?? path, picture);
      Object.assign(member, { group: this, at, entry, path, file, picture });
      member.movable = file.origin === "file" && !file.reference;
      for (const name of ["width", "height", "size"]) member[name] ??= file[name];
    });
    this.keep(members[0]);
  }

  keep(keeper) {
    this.keeper = keeper;
    this.copies = this.members.filter((member) => member !== keeper);
    this.size = this.copies.reduce((sum, copy) => sum + copy.size, 0);
    for (const copy of this.copies) copy.kind = this.kindOf(copy);
  }

  /** Scores, edits and the planner's answers all refer to the sweep's keeper. */
  get measured() {
    return this.keeper.at === 0;
  }

  /** Under another keeper, a pair is no closer than the looser of the two was to the old one. */
  kindOf(copy) {
    if (this.measured) return copy.entry.kind;
    if (copy.file.hash === this.keeper.file.hash) return "identical";
    if (copy.picture === this.keeper.picture) return "same";
    return KINDS[Math.max(KINDS.indexOf(copy.entry.kind), KINDS.indexOf(this.keeper.entry.kind))];
  }

  /** What a copy has and the keeper lacks. Under another keeper, it may also have what the old one had. */
  holdsOf(copy) {
    return [...new Set([...(copy.holds ?? []), ...(this.keeper.lacks ?? [])])];
  }

  /** One line of the groups file. */
  toRecord() {
    const first = new Map([[this.keeper.picture, this.keeper.path]]);
    const copies = this.copies.map((copy) => {
      if (this.measured) return { ...copy.entry, decision: copy.decision };
      const same_as = first.get(copy.picture) ?? null;
      if (same_as === null) first.set(copy.picture, copy.path);
      const score = Math.min(copy.entry.score, this.keeper.entry.score);
      const other_content = this.holdsOf(copy).includes("other content") || undefined;
      return { path: copy.path, kind: copy.kind, score, edits: [], same_as, other_content, decision: copy.decision };
    });
    const reason = this.measured ? this.record.reason : CHOSEN;
    return { ...this.record, keep: this.keeper.path, copies, reason, swept: data.swept };
  }
}

const groups = data.items.map((item, number) => new Group(item, number));

/** ASCII only, like the file that `dedup` prints. */
function groupsFile() {
  const escape = (unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0");
  const lines = groups.map((group) => JSON.stringify(group.toRecord()).replace(/[^ -~]/g, escape) + "\n");
  return new Blob(lines, { type: "application/x-ndjson" });
}

const imageChunks = new Map();

function imageAddress(number) {
  const chunk = Math.floor(number / data.chunk);
  if (!imageChunks.has(chunk)) imageChunks.set(chunk, document.getElementById("images-" + chunk).textContent.split(","));
  return "data:image/webp;base64," + imageChunks.get(chunk)[number % data.chunk];
}
