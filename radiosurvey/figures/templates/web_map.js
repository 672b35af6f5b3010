// The map's choosers, legend and read-out. Every name enters the page as a text node.

const MOST_KEYS = 18;
const PRINT_WIDTH = 640; // 17 cm
const root = document.getElementById("map");
const data = JSON.parse(root.querySelector("script").textContent);
const [choosers, legend, output] = [".choosers", ".legend", "output"].map((name) => root.querySelector(name));
const place = placement(data.frame);
const map = L.map(root.querySelector(".ground"), { crs: place.crs, zoomSnap: 0.25, attributionControl: false, fadeAnimation: false });
const [rasters, marks] = [L.layerGroup().addTo(map), L.layerGroup().addTo(map)];
const shown = { view: null, layer: null, pointer: null, request: 0 };

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// The layers' values

/** Undo web_map.py's `_packed`. */
async function unpack(layer) {
  const packed = new Blob([Uint8Array.from(atob(layer.packed), (letter) => letter.charCodeAt(0))]);
  const bytes = new Uint8Array(await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const count = bytes.length / 4;
  let whole = 0;
  layer.values = Float64Array.from({ length: count }, (_, n) => {
    const folded = bytes[n] | (bytes[count + n] << 8) | (bytes[2 * count + n] << 16) | (bytes[3 * count + n] << 24);
    whole = (whole + ((folded >>> 1) ^ -(folded & 1))) | 0;
    return whole === -(2 ** 31) ? NaN : whole / 10 ** layer.decimals;
  });
}

function valueAt({ extent: [left, right, bottom, top], shape: [rows, columns], values }, [x, y]) {
  const [column, row] = [Math.floor((columns * (x - left)) / (right - left)), Math.floor((rows * (y - bottom)) / (top - bottom))];
  return column >= 0 && column < columns && row >= 0 && row < rows ? values[row * columns + column] : NaN;
}

function paint({ shape: [rows, columns], limits: [low, high], values, classes, palette }) {
  const names = classes.length ? classes.map(([, colour]) => colour) : data.palettes[palette];
  const colours = names.map((name) => [...[1, 3, 5].map((n) => parseInt(name.slice(n, n + 2), 16)), 255]);
  const image = new ImageData(columns, rows);
  values.forEach((value, n) => {
    if (Number.isNaN(value)) return;
    const index = classes.length ? value : Math.max(0, Math.min(255, Math.floor((256 * (value - low)) / (high - low || 1))));
    image.data.set(colours[index], 4 * ((rows - 1 - Math.floor(n / columns)) * columns + (n % columns)));
  });
  const canvas = element("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const layersOf = (view) => view.layers.map((number) => data.layers[number]);
const corners = ([left, right, bottom, top]) => [[left, bottom], [left, top], [right, top], [right, bottom]];

// What is shown

function readOut() {
  const { view, pointer } = shown;
  if (!view || !pointer) return;
  const xy = place.xy(pointer);
  const outline = new Path2D();
  view.clip?.forEach((corner) => outline.lineTo(...corner));
  const inside = !view.clip || element("canvas").getContext("2d").isPointInPath(outline, ...xy);
  const line = (name, text) => element("div", {}, `${name}: `, element("b", {}, text));
  const holes = data.layers[view.holes];
  const lines = [];
  if (inside && holes && valueAt(holes, xy) === 0) lines.push(element("div", {}, element("b", {}, holes.name)));
  for (const layer of inside ? layersOf(view) : []) {
    const value = valueAt(layer, xy);
    if (Number.isNaN(value)) continue;
    lines.push(line(layer.name, layer.classes[value]?.[0] ?? `${value.toFixed(Math.max(0, layer.decimals))} ${layer.unit}`));
  }
  if (!lines.length) lines.push(element("div", {}, "No data here"));
  lines.push(line("x, y", `${xy[0].toFixed(2)}, ${xy[1].toFixed(2)} m`));
  if (data.frame) {
    const [latitude, longitude] = place.wgs84(xy);
    lines.push(line("Latitude, longitude", `${latitude.toFixed(7)}, ${L.Util.wrapNum(longitude, [-180, 180]).toFixed(7)}`));
  }
  output.className = "";
  output.replaceChildren(...lines);
}

function drawLegend({ view, layer }) {
  const key = (name, properties) => element("li", {}, element("i", properties), name);
  const swatch = ([name, colour]) => key(name, { style: `background: ${colour}` });
  const parts = [element("b", {}, layer.unit ? `${layer.name} (${layer.unit})` : layer.name)];
  if (layer.classes.length) {
    const more = layer.classes.length - MOST_KEYS;
    parts.push(element("ul", {}, ...layer.classes.slice(0, MOST_KEYS).map(swatch), more > 0 ? `and ${more} more` : ""));
  } else {
    const [low, high] = layer.limits;
    const ticks = [low, (low + high) / 2, high].map((value) => element("span", {}, `${+value.toFixed(Math.max(0, layer.decimals))}`));
    parts.push(element("div", { className: "bar", style: `background: linear-gradient(to right, ${data.palettes[layer.palette]})` }));
    parts.push(element("div", { className: "ticks" }, ...ticks));
  }
  const { route, spots, outline, transmitter } = data.overlays[view.overlays] ?? {};
  const keys = [
    view.holes !== null && swatch(data.layers[view.holes].classes[0]),
    routeBox.checked && (route?.length || spots?.length) && key("Route", { className: "route" }),
    outline && key("Area", { className: "outline" }),
    transmitter && key("Transmitter", { className: "transmitter" }),
  ];
  legend.replaceChildren(...parts, element("ul", {}, ...keys.filter(Boolean)));
}

function drawMarks({ view }) {
  marks.clearLayers();
  const { route = [], spots = [], outline, transmitter } = data.overlays[view.overlays] ?? {};
  const [path, pen] = [(points) => points.map(place.latLng), { color: "#000", interactive: false }];
  if (routeBox.checked) {
    const lines = [...route.map(path), ...spots.map((spot) => path([spot, spot]))];
    marks.addLayer(L.polyline(lines.slice(0, route.length), { ...pen, weight: 1, opacity: 0.4, className: "route" }));
    marks.addLayer(L.polyline(lines.slice(route.length), { ...pen, weight: 3, opacity: 0.5, smoothFactor: 0, className: "spots" }));
  }
  if (outline) marks.addLayer(L.polygon(path(outline), { ...pen, weight: 2, dashArray: "6 6", fill: false, className: "outline" }));
  if (transmitter) {
    const icon = L.divIcon({ className: "transmitter", iconSize: [16, 16] });
    marks.addLayer(L.marker(place.latLng(transmitter), { icon, interactive: false, keyboard: false }));
  }
}

async function show(view) {
  const request = ++shown.request;
  root.ariaBusy = "true";
  const holes = data.layers[view.holes];
  await Promise.all([...layersOf(view), holes].map((layer) => layer && (layer.unpacked ??= unpack(layer))));
  if (request !== shown.request) return;
  const layer = layersOf(view).find(({ name }) => name === layerChooser.value) ?? layersOf(view)[0];
  layerChooser.replaceChildren(...layersOf(view).map(({ name }) => new Option(name, name, false, name === layer.name)));
  for (const [name, select] of selects) {
    select.value = view.choices[name];
    for (const option of select.options) option.disabled = select !== selects.values().next().value && !closest(name, option.value, view, true);
  }
  Object.assign(shown, { view, layer });
  rasters.clearLayers();
  for (const each of [holes, layer].filter(Boolean)) {
    rasters.addLayer(new PlacedPicture({ picture: paint(each), extent: each.extent, locate: place.xy, clip: view.clip, smooth: false, pane: "rasters" }));
  }
  drawMarks(shown);
  drawLegend(shown);
  readOut();
  root.ariaBusy = "false";
}

/** The view with one choice changed that keeps most of the others; with `exact`, all of them. */
function closest(name, value, from, exact = false) {
  const differences = ({ choices }) => Object.keys(choices).filter((key) => key !== name && choices[key] !== from.choices[key]).length;
  const candidates = data.views.filter((view) => view.choices[name] === value && !(exact && differences(view)));
  return candidates.sort((one, other) => differences(one) - differences(other))[0];
}

/** Show the view that the address names, as in #Cell=lte-6300-188. */
function followLink() {
  let view = shown.view ?? data.views[0];
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    const named = closest(name, value, view);
    if (!named) continue;
    view = named;
    root.scrollIntoView();
  }
  show(view);
}

function fit() {
  map.fitBounds(area, { animate: false, padding: [12, 12] });
}

// The controls

const labelled = (name, control, properties = {}) => choosers.appendChild(element("label", properties, `${name} `, control)) && control;
const selects = new Map();
for (const name of Object.keys(data.views[0].choices)) {
  const values = [...new Set(data.views.map((view) => view.choices[name]))];
  if (values.length < 2) continue;
  const select = labelled(name, element("select", { name }, ...values.map((value) => new Option(value, value))));
  select.onchange = () => show(closest(name, select.value, shown.view));
  selects.set(name, select);
}
const layerChooser = labelled("Layer", element("select", { name: "Layer", onchange: () => show(shown.view) }));
const routeBox = element("input", { type: "checkbox", name: "Route", checked: true, onchange: () => show(shown.view) });
if (data.overlays.length) labelled("Route", routeBox, { className: "switch" });
const rasterPane = map.createPane("rasters");
rasterPane.style.zIndex = 300;

// The first view holds the layers, and the transmitter unless that would dwarf them.
const area = L.latLngBounds(data.layers.flatMap(({ extent }) => corners(extent).map(place.latLng)));
for (const { transmitter } of data.overlays) {
  if (transmitter && area.pad(0.6).contains(place.latLng(transmitter))) area.extend(place.latLng(transmitter));
}
map.options.minZoom = -30;
map.options.maxZoom = 30;
fit();
map.setMinZoom(Math.max(map.getZoom() - 6, place.crs === L.CRS.Simple ? -30 : 0)).setMaxZoom(Math.min(map.getZoom() + 6, 28));

function control(position, node) {
  L.DomEvent.disableClickPropagation(node);
  Object.assign(L.control({ position }), { onAdd: () => node }).addTo(map);
}
control("topleft", element("div", { className: "leaflet-bar" }, element("a", { role: "button", title: "Show the whole map", tabIndex: 0, onclick: fit, onkeydown: ({ key }) => key === "Enter" && fit(), style: "cursor: pointer" }, "□")));
if (data.frame) control("topright", element("div", { className: "north" }, "▲\nN"));
L.control.scale({ imperial: false, maxWidth: 140 }).addTo(map);

if (data.backdrop) {
  const { picture, extent_m, tiles, attribution } = data.backdrop;
  const credit = L.control.attribution({ prefix: false }).addTo(map);
  credit.addAttribution(element("span", {}, attribution).innerHTML); // Leaflet reads it as HTML.
  const opacity = labelled("Opacity", element("input", { type: "range", name: "Opacity", min: 0, max: 100, value: 70 }), { className: "switch" });
  (opacity.oninput = () => (rasterPane.style.opacity = opacity.value / 100))();
  if (tiles) {
    // Servers end at different zoom levels. Where one has no tile, enlarge the level before.
    const layer = L.tileLayer(tiles, { maxNativeZoom: 19, maxZoom: 30, zIndex: 1 }).addTo(map);
    const failure = "The tiles could not be loaded";
    let [loaded, failedZoom] = [false, 0];
    layer.on("loading", () => (loaded = false));
    layer.on("tileload", () => (loaded = credit.removeAttribution(failure)));
    layer.on("tileerror", ({ coords }) => (failedZoom = coords.z));
    layer.on("load", () => {
      if (loaded || !failedZoom) return;
      if (failedZoom <= 14) return credit.addAttribution(failure);
      [layer.options.maxNativeZoom, failedZoom] = [failedZoom - 1, 0];
      setTimeout(() => layer.remove().addTo(map));
    });
  }
  if (picture) {
    const image = element("img", { src: picture });
    await image.decode();
    new PlacedPicture({ picture: image, extent: extent_m, locate: place.eastNorth, smooth: true, zIndex: 2 }).addTo(map);
  }
}

map.on("mousemove click", ({ latlng }) => {
  shown.pointer = latlng;
  readOut();
});
// Paper gets the view as it is, shrunk to fit, since new tiles would not arrive in time.
addEventListener("beforeprint", () => {
  const { x, y } = map.getSize();
  root.style.cssText = `--width: ${x}px; --height: ${y}px; --zoom: ${Math.min(1, PRINT_WIDTH / x)}`;
});
addEventListener("hashchange", followLink);
followLink();
