// Drawing one image.

const MEANINGS = Object.fromEntries([...document.querySelectorAll("#meanings dt")].map((term) => [term.textContent, term.nextElementSibling.textContent]));
const MOST_META_CHARACTERS = 400;

const cornersOf = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];
const changesOf = (member) => (member.places ?? []).filter((place) => place.changed).map((place) => cornersOf(place.changed));

/** The thumbnail of `member`, shaded outside `region`, with `changes` marked. */
function picture(member, region, changes = []) {
  if (member.thumb === undefined) return ["no preview"];
  const { width, height } = member;
  const image = element("img", { src: imageAddress(member.thumb), alt: "" });
  if (!region && !changes.length) return [image];
  const points = (polygon) => polygon.map(([x, y]) => `${x * width},${y * height}`).join(" ");
  return [
    image,
    element(
      "svg",
      { viewBox: `0 0 ${width} ${height}` },
      region && element("path", { class: "shade", d: `M0,0H${width}V${height}H0Z M${points(region)}Z` }),
      region && element("polygon", { class: "region", points: points(region) }),
      ...changes.map((polygon) => element("polygon", { class: "change", points: points(polygon) })),
    ),
  ];
}

/** A copy's picture shows the part that it shares with the keeper, and a small map shows that part of the keeper. */
function well(member) {
  const { group } = member;
  if (member.by === "colours") {
    const bands = member.swatches.map(([, background, share]) => element("span", { style: { background, flexGrow: share * 100 } }));
    return element("div", { class: "well bands" }, ...bands);
  }
  if (!group.measured) return element("div", { class: "well" }, ...picture(member));
  const map = member.keeperRegion && picture(group.keeper, member.keeperRegion);
  return element(
    "div",
    { class: "well" },
    ...picture(member, member.region, changesOf(member)),
    map && element("div", { class: "map", title: "The part that this image shows" }, ...map),
  );
}

function tags(member) {
  const { group, entry } = member;
  const first = member === group.keeper;
  const measured = !first && group.measured;
  const kind = first ? (reviewing ? "keeper" : "query") : member.kind;
  const angle = Math.round(entry.angle ?? 0);
  const edits = [...(entry.edits ?? []), ...(angle ? [`turned ${Math.abs(angle)}° ${angle > 0 ? "left" : "right"}`] : [])];
  return element(
    "div",
    { class: "tags" },
    member.rank && element("b", { class: "rank" }, `#${figure(member.rank)}`),
    kind && element("span", { class: "kind", "data-kind": kind, title: MEANINGS[kind] }, kind),
    member.own && element("span", { class: "tag" }, "the query's own file"),
    member.file.reference && element("span", { class: "tag" }, "reference"),
    measured && edits.join(", "),
    entry.note && printable(entry.note),
    measured && "score" in entry && element("span", { class: "score", title: MEANINGS.score }, entry.score.toFixed(2)),
  );
}

function facts(member) {
  const { file, path, entry, width, height, size, swatches = [] } = member;
  const name = member.by === "colours" ? path : baseName(path);
  const href = fileAddress(member);
  const cut = (text) => (text.length > MOST_META_CHARACTERS ? text.slice(0, MOST_META_CHARACTERS).toWellFormed() + "…" : text);
  const swatch = ([colour, background, share]) =>
    element("span", {}, element("i", { style: { background } }), `${printable(colour)} ${member.by === "colours" ? share : Math.round(share * 100) + "%"}`);
  return [
    element(href ? "a" : "div", { class: "name", href, target: href && "_blank", rel: href && "noreferrer" }, printable(name)),
    element("div", { class: "folder", title: printable(path) }, element("bdi", { dir: "ltr" }, printable(path.slice(0, path.length - name.length)))),
    width && element("div", { class: "facts" }, `${width} × ${height} · ${byteSize(size)}`),
    swatches.length && element("div", { class: "swatches" }, ...swatches.map(swatch)),
    ...Object.entries(file.meta ?? {}).map(([field, value]) => element("div", { class: "meta" }, element("b", {}, printable(field)), " ", printable(cut(String(value))))),
    entry.also_shows?.length && element("div", { class: "facts" }, printable(`Also shows ${inWords(entry.also_shows.map(baseName))}`)),
  ];
}

function fateInWords(copy) {
  const fate = fateOf(copy);
  if (fate.action === "stay") return `Stays: ${fate.why}`;
  if (fate.action === "check") return `Needs a new check, as ${fate.why}. Not in the total`;
  if (fate.follows) return `Moves with ${baseName(fate.follows)}`;
  const head = fate.partners.length ? `Moves with ${inWords(fate.partners.map(baseName))}` : "Moves";
  const linked = disk.get(copy.path)?.[2] > 1 ? ". A hard link frees space only if all its names move" : "";
  if (fate.for) return `${head}: ${baseName(fate.for)} stays, and has all that it holds${linked}`;
  return `${head}: ${copy.decision ? "you confirmed it" : "the keeper has all that it holds"}${linked}`;
}

/** What the file alone holds, what will become of it, and the buttons that decide that. */
function review(member) {
  const { group } = member;
  if (member === group.keeper) return [element("div", { class: "fate" }, group.measured ? printable(group.record.reason) : "chosen by you")];
  const holds = group.holdsOf(member);
  const { action } = fateOf(member);
  const lead = action === "move" && member.decision ? "You give up" : `Unlike the keeper, it ${group.measured ? "has" : "may have"}`;
  const button = (name, label, key) => {
    const pressed = name === "keeper" ? undefined : member.decision === name;
    const disabled = name === "move" && !member.movable ? "" : undefined;
    return element("button", { "data-action": name, "aria-pressed": pressed, title: `Key: ${key}`, disabled }, label);
  };
  return [
    holds.length && element("div", { class: "holds" }, printable(`${lead} ${inWords(holds)}`)),
    element("div", { class: "fate", "data-fate": action }, printable(fateInWords(member))),
    element("div", { class: "actions" }, button("move", "Move", "M"), button("keep", "Leave", "L"), button("not a copy", "Not a copy", "X"), button("keeper", "Keeper", "K")),
  ];
}

const memberOfCard = new WeakMap();

/** `top` is the picture, which the large view draws for itself. */
function card(member, top) {
  const first = member === member.group.keeper;
  const attributes = { class: first ? "card keeper" : "card", tabindex: -1, "data-decision": member.decision };
  const node = element("article", attributes, top, tags(member), ...facts(member), ...(reviewing ? review(member) : []));
  memberOfCard.set(node, member);
  return node;
}
