// What `apply` will do under the present decisions. The page never judges a file: it picks among the planner's own
// answers (`undecided` and `confirmed`, from answers.py), and says "check" wherever neither of them applies.

const disk = new Map(Object.entries(data.disk ?? {})); // partners and hard links: [size, number of the file, names]
const membersByFile = new Map();
for (const group of groups) for (const member of group.members) if (disk.has(member.path)) addTo(membersByFile, disk.get(member.path)[1], member);
const tiedGroups = groups.filter((group) => group.members.some((member) => member.ties));

/** `moving` maps each path that moves to the copy that takes it along. */
const plan = { moving: new Map(), freed: 0, checks: 0 };

const stays = (why) => ({ action: "stay", why });
const needsCheck = (why) => ({ action: "check", why });
const moves = (answer) => ({ action: "move", ...answer });
const isHeld = (member) => member.decision === "keep" || member.decision === "not a copy";
const goesForKeeper = (answer) => Boolean(answer?.partners && !answer.for);

/** The copy's fate beside its keeper. Undefined if that lets it stay, since it may yet go for another copy. */
function fateBesideKeeper(copy, dismissed) {
  const { group, undecided, confirmed } = copy;
  const sure = copy.decision === "move";
  if (isHeld(copy)) return stays(copy.decision === "keep" ? "you left it" : "it is not a copy, and will not be grouped again");
  if (!copy.movable) return stays(undecided?.stays ?? "apply may not move it");
  const tied = (copy.ties ?? []).flatMap((number) => membersByFile.get(number) ?? []).filter((other) => other !== copy);
  const kept = tied.find((other) => isHeld(other) || (other.at && other === other.group.keeper));
  if (kept) return stays(`it belongs with ${baseName(kept.path)}, which you kept`);
  if (!group.measured || tied.some((other) => !other.group.measured)) return needsCheck("the keeper has changed");
  if (goesForKeeper(undecided)) {
    return sure || !dismissed.has(copy.file.hash) ? moves(undecided) : needsCheck("an equal file is marked as not a copy");
  }
  if (sure && copy.kind === "unverified") return needsCheck("its pixels could not be compared");
  if (sure && goesForKeeper(confirmed)) return moves(confirmed);
  return undecided.follows || (sure && confirmed.follows) ? needsCheck("it belongs with another copy") : undefined;
}

function planGroup(group) {
  const dismissed = new Set(group.copies.filter((copy) => copy.decision === "not a copy").map((copy) => copy.file.hash));
  // The planner tries the copies of one picture that stay against each other. Its answers hold while those are the same.
  const staying = new Map();
  const disturbed = new Set();
  for (const copy of group.copies) {
    copy.fate = fateBesideKeeper(copy, dismissed);
    const goes = copy.fate?.action === "move";
    if (!goes && copy.movable) staying.set(copy.picture, (staying.get(copy.picture) ?? 0) + 1);
    if (goes !== goesForKeeper(copy.undecided) || (copy.fate && copy.undecided?.for)) disturbed.add(copy.picture);
  }
  for (const copy of group.copies.filter((one) => !one.fate)) {
    const { undecided, confirmed, picture } = copy;
    const why = (copy.decision ? confirmed : undecided).stays ?? "the copy that could stand in for it moves too";
    if (!disturbed.has(picture)) copy.fate = undecided.for ? moves(undecided) : stays(why);
    else copy.fate = staying.get(picture) > 1 ? needsCheck("it may go for another copy that stays") : stays(why);
  }
}

/** Calls `visit(path, copy)` for each file that moves with one of `copies`. */
function eachMove(copies, visit) {
  for (const copy of copies) {
    if (copy.fate.action !== "move") continue;
    visit(copy.path, copy);
    for (const path of copy.fate.partners) visit(path, copy);
  }
}

/** The files that move with `copies`, and the bytes freed. A file with hard links counts once, if all its names move. */
function totalOf(copies) {
  const total = { moving: new Map(), freed: 0 };
  const names = new Map();
  eachMove(copies, (path, copy) => {
    if (total.moving.has(path)) return;
    total.moving.set(path, copy);
    if (!disk.has(path)) return void (total.freed += copy.size);
    const [size, number, count] = disk.get(path);
    names.set(number, (names.get(number) ?? 0) + 1);
    if (names.get(number) === count) total.freed += size;
  });
  return total;
}

/** A copy that is another's partner moves with that one, whatever its own fate. */
function fateOf(copy) {
  const taker = plan.moving.get(copy.path);
  return taker && copy.fate.action !== "move" ? moves({ partners: [], follows: taker.path }) : copy.fate;
}

function replan(changed) {
  changed.forEach(planGroup);
  if (tiedGroups.some((group) => changed.has(group))) tiedGroups.forEach(planGroup);
  const copies = groups.flatMap((group) => group.copies);
  Object.assign(plan, totalOf(copies));
  plan.checks = copies.filter((copy) => fateOf(copy).action === "check").length;
}

/** Whether the copy still waits for a decision that could change anything. */
const isOpen = (copy) =>
  copy.movable && !copy.decision && !(copy.fate.action === "stay" && copy.confirmed?.stays && copy.kind !== "unverified");

/** Whether an action on many files may confirm it: only its pixels differ, and it is known to be the same picture. */
const isConfirmable = (copy) =>
  isOpen(copy) && !["similar", "unverified"].includes(copy.kind) && !copy.group.holdsOf(copy).length;
