
// Drag across a chart to zoom it. reports/zoom.py writes the data, and says what a row holds.
const [LEFT, RIGHT, FIRST, LAST, FROM, TO, COUNT, LOW, MEAN, HIGH] = Array(10).keys();
const percent = fraction => `${100 * fraction}%`;
const clamp = fraction => Math.min(Math.max(fraction, 0), 1);

function shortened(value, digits) {
  const number = +(+value).toPrecision(digits), isPlain = !number || Math.abs(Math.log10(Math.abs(number))) < 4;
  return String(isPlain ? number : number.toExponential()).replace("e+", "e").replace("Infinity", "inf");
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  element.textContent = text;
  return parent.appendChild(element);
}

// The rows that a view shows, or the nearest one.
function within(rows, [low, high]) {
  const shown = rows.filter(row => row[RIGHT] > low && row[LEFT] < high);
  const distance = row => Math.abs(row[LEFT] + row[RIGHT] - low - high);
  return shown.length ? shown : [rows.reduce((best, row) => distance(row) < distance(best) ? row : best)];
}

// Enough to tell the ends of some rows apart.
function digitsFor(rows) {
  const [low, high] = [+rows[0][FROM], +rows.at(-1)[TO]];
  const closeness = Math.max(Math.abs(low), Math.abs(high)) / (high - low);
  return Math.min(3 + Math.max(Math.ceil(Math.log10(closeness)) || 0, 0), rows[0][FIRST].length > 10 ? 17 : 9);
}

function inputTicks(rows, [low, high], count) {
  const digits = digitsFor(rows), ticks = new Map([[shortened(rows.at(-1)[TO], digits), 1]]);
  for (let step = 0; step < count; step++) {
    const row = rows.find(row => row[LEFT] >= low + (high - low) * step / count);
    const at = row && clamp((row[LEFT] - low) / (high - low));
    if (row && at < 1 - 0.8 / count) ticks.set(shortened(row[FROM], digits), at);
  }
  return ticks;
}

function drawInputTicks(svg, rows, view) {
  const count = Math.max(Math.floor(svg.clientWidth / (60 + 10 * digitsFor(rows))), 1);
  for (const [text, at] of inputTicks(rows, view, count)) {
    add(svg, "text", { class: `x ${at ? at < 1 ? "" : "last" : "first"}`, x: percent(at), y: "100%", dy: 17 }, text);
  }
}

function drawProfile(svg, data, [view], [rows]) {
  const earlier = data.earlier.length ? within(data.earlier, view) : [], all = [...rows, ...earlier];
  let [low, high] = [Math.min(0, ...all.map(row => row[LOW])), Math.max(0, ...all.map(row => row[HIGH]))];
  const top = Math.max(-low, high), isNear = data.limit !== null && data.limit <= 8 * top;
  const limits = isNear ? [high > 0 && data.limit, low < 0 && -data.limit].filter(Boolean) : [];
  [low, high] = [Math.min(low, ...limits), Math.max(high, ...limits) || +!low];
  const unit = data.linear && top > 32 * data.linear ? data.linear : 0, warp = error => unit ? Math.asinh(error / unit) : error;
  const y = error => 0.96 - 0.92 * (warp(error) - warp(low)) / (warp(high) - warp(low));
  const x = at => clamp((at - view[0]) / (view[1] - view[0]));
  const level = (kind, error) => add(svg, "line", { class: kind, x2: "100%", y1: percent(y(error)), y2: percent(y(error)) });
  svg.replaceChildren();
  const drawn = [];
  for (const step of [NaN, 0, 4, 1, 2, 3]) {
    const warped = warp(low) + (warp(high) - warp(low)) * step / 4;
    const error = +shortened((unit ? Math.sinh(warped) * unit : warped) || 0, unit ? 1 : 2);
    if (drawn.some(other => Math.abs(y(other) - y(error)) < 0.1) || y(error) !== clamp(y(error))) continue;
    drawn.push(error);
    level("", error);
    add(svg, "text", { class: "y", x: -6, y: percent(y(error)) }, shortened(error, 2));
  }
  const shapes = add(svg, "svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  for (const [kind, own] of [["old ", earlier], ["", rows]]) {
    const band = own.map(row => `M${x(row[LEFT])} ${y(row[LOW])}H${x(row[RIGHT])}V${y(row[HIGH])}H${x(row[LEFT])}z`);
    const line = own.filter(row => row[MEAN] !== null).map((row, at) =>
      `${at && x(row[LEFT]) - x(own[at - 1][RIGHT]) < 0.02 ? "L" : "M"}${x(row[LEFT])} ${y(row[MEAN])}H${x(row[RIGHT])}`);
    add(shapes, "path", { class: `${kind}area`, style: "stroke-opacity: .25", d: band.join("") });
    add(shapes, "path", { class: `${kind}mean`, d: line.join("") });
  }
  const faults = data.faults.filter(([left, right]) => right >= view[0] && left <= view[1]);
  add(shapes, "path", { class: "over", d: faults.map(([left, right]) => `M${x(left)} 1V.98H${x(right)}V1z`).join("") });
  limits.forEach(limit => level("limit", limit));
  drawInputTicks(svg, rows, view);
}

function drawMap(svg, data, [across, up], [columns, rows]) {
  svg.querySelectorAll("text, .worst").forEach(mark => mark.remove());
  for (const layer of svg.querySelectorAll("svg")) {
    const side = layer.dataset.side ??= layer.viewBox.baseVal.width;
    layer.setAttribute("viewBox", [across[0], 1 - up[1], across[1] - across[0], up[1] - up[0]].map(each => each * side));
  }
  drawInputTicks(svg, columns, across);
  for (const [text, at] of inputTicks(rows, up, 6)) add(svg, "text", { class: "y", x: -6, y: percent(1 - at) }, text);
}

function sweepCommand(data, shown) {
  const ends = shown.map(rows => [rows[0][FIRST], rows.at(-1)[LAST]]);
  // Across zero a difference of patterns is too large, which errs toward a sample.
  const size = ends.reduce((size, [first, last]) => size * (Math.abs(Number(BigInt(last) - BigInt(first))) + 1), 1);
  const spansZero = shown.some(rows => rows[0][FROM] < 0 && rows.at(-1)[TO] >= 0);
  const isSmall = data.arity === ends.length && (spansZero ? data.arity === 1 && ends[0][0].length <= 10 : size <= 2 ** 32);
  const ranges = ends.map(each => ` --range ${each.join(" ")}`).join("");
  return `${data.command}${ranges}${data.later} ${isSmall ? "--exhaustive" : "--samples 1e8"}`;
}

function describeRow(row, data, name) {
  const signed = error => (error > 0 ? "+" : "") + shortened(error, 4), digits = digitsFor([row]) + 1;
  const where = row[FIRST] === row[LAST] ? `x ${row[FROM]} (${row[FIRST]})` :
    `x ${shortened(row[FROM], digits)} to ${shortened(row[TO], digits)}, ${row[COUNT].toLocaleString("en")} results`;
  const errors = row[MEAN] === null ? `max ${row[HIGH]}` : row[LOW] === row[HIGH] ? signed(row[LOW]) :
    `low ${signed(row[LOW])}, mean ${signed(row[MEAN])}, high ${signed(row[HIGH])}`;
  return `${name || `${where}\n`}${errors} ${data.unit}`;
}

function makeZoomable(figure) {
  const svg = figure.firstElementChild, data = JSON.parse(figure.dataset.zoom), isMap = data.axes.length > 1;
  const whole = svg.cloneNode(true), note = add(figure.parentNode, "div", { class: "zoomed" });
  figure.nextElementSibling.after(note);
  figure.classList.add("zoomable");
  let views, start, brush;
  function reset() {
    if (views) svg.replaceChildren(...whole.cloneNode(true).childNodes);
    views = data.axes.map(() => [0, 1]);
    note.textContent = "Drag across the chart to zoom.";
  }
  function pointer(event) {
    const box = figure.getBoundingClientRect(), style = getComputedStyle(figure);
    const [x, y] = [event.clientX - box.left - parseFloat(style.paddingLeft), event.clientY - box.top - parseFloat(style.paddingTop)];
    return [clamp(x / svg.clientWidth), clamp(1 - y / svg.clientHeight)];
  }
  const placed = (at, axis) => views[axis][0] + at * (views[axis][1] - views[axis][0]);
  const selection = event => pointer(event).map((at, axis) => [Math.min(at, start[axis]), Math.max(at, start[axis])]);
  svg.describe = event => {
    if (isMap || start) return;
    const at = placed(pointer(event)[0], 0), [row] = within(data.axes[0], [at, at]);
    const before = data.earlier.length ? describeRow(within(data.earlier, [at, at])[0], data, "\nbefore: ") : "";
    return describeRow(row, data) + before;
  };
  svg.addEventListener("pointerdown", event => { start = pointer(event); });
  svg.addEventListener("dblclick", reset);
  addEventListener("pointermove", event => {
    if (!start) return;
    const [[left, right], up] = selection(event), [bottom, top] = isMap ? up : [0, 1];
    brush?.remove();
    brush = add(svg, "rect", { class: "brush", x: percent(left), width: percent(right - left), y: percent(1 - top), height: percent(top - bottom) });
  });
  for (const ending of ["pointerup", "pointercancel"]) addEventListener(ending, event => {
    const chosen = start && ending === "pointerup" && selection(event);
    brush?.remove();
    start = null;
    if (!chosen || (chosen[0][1] - chosen[0][0]) * svg.clientWidth < 6) return;
    const shown = data.axes.map((rows, axis) => within(rows, chosen[axis].map(at => placed(at, axis))));
    views = shown.map(rows => [rows[0][LEFT], Math.max(rows.at(-1)[RIGHT], rows[0][LEFT] + 1e-6)]);
    (isMap ? drawMap : drawProfile)(svg, data, views, shown);
    note.textContent = data.command && "To sweep this range in more detail: ";
    add(note, "button", {}, "(or show all again)").addEventListener("click", reset);
    if (data.command) add(note, "pre", { class: "command" }, sweepCommand(data, shown));
  });
  reset();
}
document.querySelectorAll("[data-zoom]").forEach(makeZoomable);
