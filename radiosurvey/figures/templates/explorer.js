for (const explorer of document.querySelectorAll(".explorer")) {
  const map = JSON.parse(explorer.querySelector("script").textContent);
  const canvas = explorer.querySelector("canvas");
  const output = explorer.querySelector("output");
  const [width, height] = [map.x.length, map.y.length];
  const weak = new Set(map.weak);
  const known = map.value.filter((value) => value !== null).sort((a, b) => a - b);
  const [low, span] = [known[0], known.at(-1) - known[0] || 1];

  Object.assign(canvas, { width, height });
  canvas.style.width = `${(28 * width) / Math.max(width, height)}rem`;
  const image = new ImageData(width, height);
  map.value.forEach((value, index) => {
    if (value === null && !weak.has(index)) return;
    const colour = value === null ? [176, 176, 176] : map.colours[Math.round((255 * (value - low)) / span)];
    const fromTop = height - 1 - Math.floor(index / width);
    image.data.set([...colour, 255], 4 * (fromTop * width + (index % width)));
  });
  canvas.getContext("2d").putImageData(image, 0, 0);

  const cell = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
  const read = (event) => {
    const box = canvas.getBoundingClientRect();
    const column = cell((event.clientX - box.left) / box.width, width);
    const row = cell((box.bottom - event.clientY) / box.height, height);
    const index = row * width + column;
    const lines = [`x ${map.x[column].toFixed(1)} m, y ${map.y[row].toFixed(1)} m`];
    if (map.value[index] === null) {
      lines.push(weak.has(index) ? map.hole : "No data");
    } else if (map.std) {
      lines.push(`${map.value[index].toFixed(1)} ${map.unit} ± ${map.std[index].toFixed(2)} dB`);
      lines.push(`${Math.round(100 * map.chance[index])} % likely above ${map.threshold} ${map.unit}`);
    } else {
      lines.push(`${map.value[index].toFixed(1)} ${map.unit}`);
    }
    output.textContent = lines.join("\n");
  };
  canvas.addEventListener("pointermove", read);
  canvas.addEventListener("pointerdown", read);
}
