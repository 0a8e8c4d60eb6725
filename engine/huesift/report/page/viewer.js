// The large view. Both pictures are laid on one plane, which is the sweep's keeper in its own pixels, and each pane
// looks at the same part of that plane. Patches at full resolution lie on top of their pictures.

const MOST_ZOOM = 8; // screen pixels to one of the finer picture's
const viewer = { mode: matchMedia("(max-width: 700px)").matches ? "copy" : "both", marks: true, copy: null, keeper: null, view: null, place: -1, panes: [] };

/** From the pixels of `member` to the plane. A different picture is only fitted into the keeper's frame. */
function toPlane(member) {
  const { width, height } = member.group.members[0].width ? member.group.members[0] : member;
  if (member.warp === "none") {
    const scale = Math.min(width / member.width, height / member.height);
    return new DOMMatrix().translate(width / 2, height / 2).scale(scale).translate(-member.width / 2, -member.height / 2);
  }
  const [a, b, c, d, e, f, g, h] = member.warp ?? [1, 0, 0, 0, 1, 0, 0, 0];
  const warp = new DOMMatrix([a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, 1]);
  return new DOMMatrix().scale(width, height).multiply(warp).scale(1 / member.width, 1 / member.height);
}

/** Where `matrix` takes a polygon that is given in shares of the member's frame. */
function project(matrix, member, polygon) {
  return polygon.map(([x, y]) => {
    const point = matrix.transformPoint({ x: x * member.width, y: y * member.height });
    return [point.x / point.w, point.y / point.w];
  });
}

/** A view is the middle and the size of a box on the plane. */
function viewOf(members, box = [0, 0, 1, 1]) {
  const points = members.flatMap((member) => project(toPlane(member), member, cornersOf(box)));
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...points.map((point) => point[axis]))));
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

const inView = () => [viewer.keeper, viewer.copy].filter((member) => member.width && member.thumb !== undefined);
const placesInView = () => (viewer.keeper.at === 0 && viewer.copy.places) || [];
const scaleIn = (pane, view) => Math.min(pane.clientWidth / view.width, pane.clientHeight / view.height);

function layer(member) {
  const image = (number, [left, top, right, bottom]) => {
    const style = { left: `${left * 100}%`, top: `${top * 100}%`, width: `${(right - left) * 100}%`, height: `${(bottom - top) * 100}%` };
    return element("img", { src: imageAddress(number), alt: "", draggable: false, style });
  };
  const patches = placesInView().map((place) => place[member === viewer.copy ? "copy" : "keeper"]);
  const style = { width: `${member.width}px`, height: `${member.height}px` };
  return element("div", { class: "layer", style }, image(member.large ?? member.thumb, [0, 0, 1, 1]), ...patches.map((patch) => image(patch.image, patch.box)));
}

/** A pane shows one picture, or two as their difference. */
function pane(members, label) {
  members = members.filter((member) => inView().includes(member));
  const layers = members.map(layer);
  const marks = element("svg", {});
  const node = element("div", { class: "pane" }, ...layers, marks, label && element("span", { class: "label" }, label));
  const look = (view) => {
    const toPane = new DOMMatrix().translate(node.clientWidth / 2, node.clientHeight / 2).scale(scaleIn(node, view)).translate(-view.x, -view.y);
    members.forEach((member, at) => (layers[at].style.transform = toPane.multiply(toPlane(member))));
    const { copy, keeper } = viewer;
    if (!label || keeper.at || !viewer.marks || !members.length) return marks.replaceChildren();
    const mark = (name, member, polygon) => element("polygon", { class: name, points: project(toPane.multiply(toPlane(member)), member, polygon).join(" ") });
    const region = copy.region ? mark("region", copy, copy.region) : copy.keeperRegion && keeper.width && mark("region", keeper, copy.keeperRegion);
    marks.replaceChildren(...[region, ...changesOf(copy).map((polygon) => mark("change", copy, polygon))].filter(Boolean));
  };
  return { node, look };
}

function look(view = viewer.view) {
  viewer.view = view;
  if (inView().length) for (const { look } of viewer.panes) look(view);
}

/** Zoom by `factor` about a point that is `dx` and `dy` screen pixels from the middle of a pane. */
function zoomBy(factor, dx = 0, dy = 0) {
  const { x, y, width, height } = viewer.view;
  const { node } = viewer.panes[0];
  const scale = scaleIn(node, viewer.view);
  const whole = viewOf(inView());
  const finest = Math.max(...inView().map((member) => member.width / viewOf([member]).width));
  factor = Math.max(Math.min(factor, (MOST_ZOOM * finest) / scale), scaleIn(node, whole) / scale);
  const shift = (1 - 1 / factor) / scale;
  look({ x: x + dx * shift, y: y + dy * shift, width: width / factor, height: height / factor });
}

/** Look at a changed place; past the last one, at the whole. */
function lookAtPlace(number) {
  const place = placesInView()[number];
  viewer.place = place ? number : -1;
  look(place ? viewOf([viewer.copy], place.copy.box) : viewOf(inView()));
}

function placesInWords() {
  const { copy } = viewer;
  if (!copy.kind || copy.warp === "none") return copy.kind ? "These are not aligned: they are not known to be one picture." : "";
  if (copy.kind === "identical") return "The two files have the same bytes.";
  if (viewer.keeper.at) return "Changes were looked for against the sweep's keeper only.";
  if (changesOf(copy).length) return `${counted(changesOf(copy).length, "changed place")}, at full resolution:`;
  if (placesInView().length) return "No place stands out. They differ most here, at full resolution:";
  if (reviewing && goesForKeeper(copy.undecided)) return "The keeper is proved to hold all of this picture.";
  return "This pair was not compared at full resolution, so a small change may not show. Open the files to be sure.";
}

function drawPanes() {
  const { keeper, copy, mode } = viewer;
  const names = reviewing ? ["Keeper", "Copy"] : ["Query", data.mode === "search" ? "Result" : "Image"];
  const sides = { keeper: [[keeper], names[0]], copy: [[copy], names[1]], difference: [[keeper, copy], "Difference"] };
  const shown = !inView().includes(keeper) ? ["copy"] : mode === "both" ? ["keeper", "copy"] : [mode];
  viewer.panes = shown.map((side) => pane(...sides[side]));
  byId("panes").replaceChildren(...viewer.panes.map(({ node }) => node));
  for (const button of byId("modes").querySelectorAll("[data-mode]")) button.setAttribute("aria-pressed", button.dataset.mode === mode);
  byId("modes").hidden = inView().length < 2;
  byId("marks").setAttribute("aria-pressed", viewer.marks);
  look();
}

function showSide(mode) {
  viewer.mode = mode;
  drawPanes();
}

const flip = () => showSide(viewer.mode === "keeper" ? "copy" : "keeper");

/** Show `copy` beside its keeper. The view is kept for as long as the pair is. */
function drawViewer(copy) {
  const { keeper } = copy.group;
  byId("pair").replaceChildren(...(data.mode === "gallery" ? [copy] : [keeper, copy]).map((member) => card(member)));
  if (viewer.copy === copy && viewer.keeper === keeper) return;
  Object.assign(viewer, { copy, keeper, place: -1 });
  viewer.view = viewOf(inView());
  const pairs = placesInView().map(() => [pane([keeper]), pane([copy])]);
  const buttons = pairs.map((panes, number) =>
    element("button", { "aria-label": `Place ${number + 1}`, click: () => lookAtPlace(number) }, ...panes.map(({ node }) => node)),
  );
  byId("places-note").textContent = placesInWords();
  byId("places").replaceChildren(...buttons);
  pairs.forEach((panes, number) => panes.forEach(({ look }) => look(viewOf([copy], copy.places[number].glimpse))));
  drawPanes();
}

/** The wheel or two fingers zoom, and dragging pans. */
function followPointers(stage) {
  const pointers = new Map();
  stage.onpointerdown = (event) => pointers.set(event.pointerId, event);
  stage.onpointerup = stage.onpointercancel = stage.onpointerleave = (event) => pointers.delete(event.pointerId);
  stage.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((one) => one !== last);
    const gap = (one) => Math.hypot(one.x - other.x, one.y - other.y) || 1;
    pointers.set(event.pointerId, event);
    if (other) zoomBy(gap(event) / gap(last));
    const { view } = viewer;
    const scale = scaleIn(viewer.panes[0].node, view) * pointers.size;
    look({ ...view, x: view.x - (event.x - last.x) / scale, y: view.y - (event.y - last.y) / scale });
  };
  const zoomAt = (event, factor) => {
    const box = (event.target.closest(".pane") ?? stage).getBoundingClientRect();
    event.preventDefault();
    zoomBy(factor, event.x - box.x - box.width / 2, event.y - box.y - box.height / 2);
  };
  stage.ondblclick = (event) => zoomAt(event, 3);
  stage.addEventListener("wheel", (event) => zoomAt(event, event.deltaY < 0 ? 1.25 : 0.8), { passive: false });
  new ResizeObserver(() => byId("zoom").open && look()).observe(stage);
}
