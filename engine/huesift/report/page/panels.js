// The summary of folders, and the list of what `apply` will move.

const FOLDERS_AT_FIRST = 5;
const MOST_LISTED_MOVES = 2000;

function totalInWords() {
  const checks = plan.checks ? ` · ${counted(plan.checks, "more needs", "more need")} a new check` : "";
  return `moves ${counted(plan.moving.size, "file")} and frees ${byteSize(plan.freed)}${checks}`;
}

function showPlan() {
  const paths = [...plan.moving.keys()];
  const rest = paths.length - MOST_LISTED_MOVES;
  byId("plan-total").textContent = `With these decisions, apply ${totalInWords()}.`;
  byId("plan-files").replaceChildren(...paths.slice(0, MOST_LISTED_MOVES).map((path) => element("li", {}, printable(path))));
  byId("plan-rest").textContent = rest > 0 ? `And ${figure(rest)} more, which the first command lists.` : "";
  byId("plan").showModal();
}

function nameList(names, count, words) {
  const rest = count - names.length;
  const summary = element("summary", {}, `${counted(count, "file")} ${words}`);
  return count && element("details", {}, summary, ...names.map((path) => element("div", {}, printable(path))), rest && `and ${figure(rest)} more`);
}

function folderRow(record) {
  const { folder, files, bytes, redundant_bytes, can_delete, also_in } = record;
  const filter = (...folders) => element("button", { class: "link", title: "Show these groups", click: () => setFilters({ folders }) }, printable(folders.at(-1)));
  const others = also_in.map((other) => element("div", {}, "Also in ", filter(folder, other.folder), ` · ${byteSize(other.bytes)}`));
  return element(
    "li",
    {},
    element("div", {}, filter(folder), element("div", {}, `${byteSize(redundant_bytes)} of ${byteSize(bytes)} is redundant · ${counted(files, "file")}`)),
    element("div", {}, ...others),
    element(
      "div",
      {},
      can_delete && element("b", {}, "Can be deleted: all of it is elsewhere"),
      nameList(record.only_here, record.only_here_count, "only here"),
      nameList(record.unchecked, record.unchecked_count, "probably elsewhere; “huesift folders” reads them to be sure"),
    ),
  );
}

function drawFolders(count = FOLDERS_AT_FIRST) {
  const folders = data.folders ?? [];
  byId("folders").hidden = !folders.length;
  byId("folder-rows").replaceChildren(...folders.slice(0, count).map(folderRow));
  byId("more-folders").hidden = folders.length <= count;
}
