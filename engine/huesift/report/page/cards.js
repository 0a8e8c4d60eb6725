
// Drawing one image. Names only ever become text nodes.

function element(tag, attributes, ...children) {
  const shape = ["svg", "path", "polygon"].includes(tag);
  const node = shape ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

/** Spells out control characters, marks that reorder text, and bytes that were not UTF-8. */
function printable(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\p{Surrogate}]/gu, (unit) => {
    const code = unit.charCodeAt(0).toString(16).padStart(2, "0").replace(/^dc/, "");
    return (code.length === 2 ? "\\x" : "\\u") + code;
  });
}

function byteSize(size) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let at = 0;
  for (; size >= 999.95 && at < units.length - 1; at++) size /= 1000;
  return `${size.toFixed(at ? 1 : 0)} ${units[at]}`;
}

function counted(count, one, many = one + "s") {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** A link to the full picture, for local files that a browser would show and never run. */
function fileAddress({ path, file }) {
  if (file.origin !== "file" || !/\.(jpe?g|png|webp|gif|bmp|avif)$/i.test(path)) return undefined;
  if (/\p{Surrogate}/u.test(path) || !/^(\/[^/]|[a-z]:\\)/i.test(path)) return undefined;
  const parts = path.startsWith("/") ? path.slice(1).split("/") : path.split("\\");
  return "file:///" + parts.map(encodeURIComponent).join("/").replace(/^([a-z])%3A/i, "$1:");
}

/** The thumbnail of `member`, shaded outside `outline`. */
function picture(member, outline) {
  const src = thumbnail(member.thumb);
  if (!src) return ["no preview"];
  const image = element("img", { src, alt: "", decoding: "async" });
  if (!outline) return [image];
  const overlay = element("svg", { class: "outline" });
  image.addEventListener("load", () => {
    const { naturalWidth: width, naturalHeight: height } = image;
    const points = outline.map(([x, y]) => `${x * width},${y * height}`).join(" ");
    overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    overlay.append(
      element("path", { class: "shade", d: `M0,0H${width}V${height}H0Z M${points}Z` }),
      element("polygon", { points }),
    );
  });
  return [image, overlay];
}

function fate(group, member) {
  if (member === group.keeper) return member.at === 0 ? printable(group.record.reason) : "chosen by you";
  if (member.decision === "not a copy") return "Stays, and will not be grouped again";
  if (member.file.reference) return "Stays: on the --against side";
  if (!member.movable) return "Stays: not a local file";
  const { planned } = member;
  if (planned && !member.decision) return member.goes ? "Moves" : `Stays: ${printable(planned.reason)}`;
  if (member.goes && planned?.holds.length) return `Confirmed, though it has ${printable(planned.holds.join(", "))}`;
  if (member.goes) return member.decision ? "Moves: confirmed" : "Moves if it adds nothing";
  return member.decision ? "Stays" : "Stays unless you confirm it";
}

function actions(member) {
  const button = (action, label, key) =>
    element(
      "button",
      {
        "data-action": action,
        "aria-pressed": action === "keeper" ? undefined : member.decision === action,
        title: `Key: ${key}`,
        disabled: action === "move" && !member.movable ? "" : undefined,
      },
      label,
    );
  return element(
    "div",
    { class: "actions" },
    button("move", "Move", "M"),
    button("keep", "Leave", "L"),
    button("not a copy", "Not a copy", "X"),
    button("keeper", "Keeper", "K"),
  );
}

/** `outline` is drawn over the picture itself; a copy's own outline goes in a small map of the keeper. */
function card(group, member, outline = null) {
  const isKeeper = member === group.keeper;
  const measured = !isKeeper && group.keeper.at === 0; // scores and edits refer to the sweep's keeper
  const kind = isKeeper ? (reviewing ? "keeper" : "query") : member.kind;
  const { file, path, entry } = member;
  const cut = Math.max(path.lastIndexOf("/"), path.startsWith("/") ? -1 : path.lastIndexOf("\\")) + 1;
  const href = fileAddress(member);
  const map = measured && member.outline && picture(group.keeper, member.outline);
  return element(
    "article",
    { class: isKeeper ? "card keeper" : "card", "data-at": member.at, "data-decision": isKeeper ? undefined : member.decision },
    element(
      "div",
      { class: "well" },
      ...picture(member, outline),
      map && element("div", { class: "map", title: "The part that this image shows" }, ...map),
    ),
    element(
      "div",
      { class: "tags" },
      kind && element("span", { class: "kind", "data-kind": kind }, kind),
      file.reference && element("span", { class: "tag" }, "reference"),
      measured && (entry.edits ?? []).join(", "),
      measured && element("span", { class: "score", title: "Score" }, entry.score.toFixed(2)),
    ),
    element(href ? "a" : "div", { class: "name", href, target: href && "_blank" }, printable(path.slice(cut))),
    element("div", { class: "folder", title: printable(path) }, element("bdi", { dir: "ltr" }, printable(path.slice(0, cut)))),
    file.hash && element("div", { class: "facts" }, `${file.width} × ${file.height} · ${byteSize(file.size)}`),
    reviewing && element("div", { class: member.goes && !isKeeper ? "fate goes" : "fate" }, fate(group, member)),
    reviewing && !isKeeper && actions(member),
  );
}
