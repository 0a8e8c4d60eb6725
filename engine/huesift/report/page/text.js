// Elements and words. Names and metadata only ever become text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const shape = ["svg", "path", "polygon"].includes(tag);
  const node = shape ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") Object.assign(node.style, value); // the page's policy forbids the attribute
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

/** Spells out control characters, marks that reorder text, and bytes that were not UTF-8. */
function printable(text) {
  return String(text).replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\p{Surrogate}]/gu, (unit) => {
    const code = unit.charCodeAt(0).toString(16).padStart(2, "0").replace(/^dc(?=..)/, "");
    return (code.length === 2 ? "\\x" : "\\u") + code;
  });
}

function byteSize(size) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  let at = 0;
  for (; size >= 999.95 && at < units.length - 1; at++) size /= 1000;
  return `${size.toFixed(at ? 1 : 0)} ${units[at]}`;
}

const figure = (count) => count.toLocaleString("en");
const counted = (count, one, many = one + "s") => `${figure(count)} ${count === 1 ? one : many}`;
const inWords = (phrases) => new Intl.ListFormat("en-GB").format(phrases);
const baseName = (path) => path.slice(Math.max(path.lastIndexOf("/"), path.startsWith("/") ? -1 : path.lastIndexOf("\\")) + 1);

/** A link to the full picture, for files that a browser would show or save, and never run. */
function fileAddress({ path, file }) {
  if (file.origin === "url") return /^https?:\/\//i.test(path) ? path : undefined;
  if (file.origin !== "file" || !/\.(jpe?g|png|webp|gif|bmp|avif|hei[cf]|tiff?|jxl)$/i.test(path)) return undefined;
  if (/\p{Surrogate}/u.test(path) || !/^(\/[^/]|[a-z]:\\)/i.test(path)) return undefined;
  const parts = path.startsWith("/") ? path.slice(1).split("/") : path.split("\\");
  return "file:///" + parts.map(encodeURIComponent).join("/").replace(/^([a-z])%3A/i, "$1:");
}

let noticeTimer;

/** Say something for a few seconds, above the large view if that is open. */
function announce(text) {
  const notice = byId("notice");
  (byId("zoom").open ? byId("zoom") : document.body).append(notice);
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.textContent = ""), 7000);
}
