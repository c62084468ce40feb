"use strict";

const PARTS = {{ PARTS|tojson }};
const GUTTER = 120, ROW = 44, BAND = 14, STRIP = 34, MOST_LINES = 800;
const tip = document.getElementById("tip");
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function scaled(value, units, digits = 4) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(digits))} ${units[power]}`;
}
const duration = (ns, digits) => (ns ? scaled(ns, ["ns", "µs", "ms", "s"], digits) : "0");
const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB"]);

class Timeline {
  constructor(section) {
    this.data = JSON.parse(section.querySelector("script").textContent);
    this.canvas = section.querySelector("canvas");
    this.status = section.querySelector("output");
    this.pen = this.canvas.getContext("2d");
    this.top = this.data.path ? 22 + STRIP + 10 : 0;
    this.bottom = this.top + ROW * this.data.rows.length;
    this.canvas.style.height = `${this.bottom + 22}px`;
    [this.from, this.to, this.anchor, this.lines] = [0, this.data.end, null, []];
    this.listen(section);
  }

  listen(section) {
    const canvas = this.canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
    for (const button of section.querySelectorAll("button")) {
      button.onclick = () => {
        const span = (this.to - this.from) * button.dataset.zoom || this.data.end;
        this.show((this.from + this.to - span) / 2, span);
      };
    }
    canvas.onpointerdown = (event) => {
      this.anchor = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (this.anchor === null) return this.hover(event);
      this.draw();
      this.pen.fillStyle = "#3b82f633";
      this.pen.fillRect(this.anchor, 0, event.offsetX - this.anchor, this.bottom);
    };
    canvas.onpointerup = (event) => {
      const [a, b] = [this.anchor ?? event.offsetX, event.offsetX].sort((x, y) => x - y);
      this.anchor = null;
      if (b - a > 4) this.show(this.time(a), this.time(b) - this.time(a));
      else this.draw();
    };
    canvas.onpointerleave = () => (tip.hidden = true);
    canvas.onwheel = (event) => {
      const shift = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      if (!shift) return;
      event.preventDefault();
      this.show(this.time(GUTTER + shift), this.to - this.from);
    };
  }

  show(from, span) {
    span = Math.min(Math.max(span, 100), this.data.end);
    this.from = Math.max(0, Math.min(from, this.data.end - span));
    this.to = this.from + span;
    this.draw();
  }

  x(time) { return GUTTER + ((time - this.from) / (this.to - this.from)) * this.width; }
  time(x) { return this.from + ((x - GUTTER) / this.width) * (this.to - this.from); }
  y(row) { return this.top + ROW * (row + 0.5); }

  draw() {
    const { canvas, pen, data } = this;
    this.width = Math.floor(canvas.clientWidth - GUTTER - 1);
    if (this.width < 1) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawAxis();
    data.rows.forEach((name, row) => this.label(name, 0, this.y(row), GUTTER - 8));
    if (data.path) {
      this.label("phase", 0, 10, GUTTER, "soft");
      this.label("critical path", 0, 22 + STRIP / 2, GUTTER, "soft");
    }
    pen.rect(GUTTER, 0, this.width, this.bottom);
    pen.clip();
    pen.fillStyle = "#f1f5f9";
    data.rows.forEach((_, row) => pen.fillRect(GUTTER, this.y(row) - BAND / 2, this.width, BAND));
    if (data.path) this.drawPath();
    this.drawMessages();
    data.rows.forEach((_, row) => {
      this.drawStack([["compute", data.compute[row] ?? [[]]]], this.y(row) - BAND / 2, BAND);
    });
  }

  label(text, x, y, room, ink = "ink") {
    let shown = text.slice(0, 80);
    while (shown && this.pen.measureText(shown).width > room) {
      shown = shown.length > 3 ? `${shown.slice(0, -2)}…` : "";
    }
    this.pen.fillStyle = colour(ink);
    this.pen.fillText(shown, x, y);
  }

  drawAxis() {
    const rough = ((this.to - this.from) * 110) / this.width;
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find((digit) => digit * decade >= rough);
    for (let n = Math.ceil(this.from / step); n * step <= this.to; n++) {
      const x = Math.round(this.x(n * step)), text = duration(n * step, 10);
      this.pen.fillStyle = colour("rule");
      this.pen.fillRect(x, this.top, 1, this.bottom - this.top + 4);
      const width = this.pen.measureText(text).width;
      const left = Math.min(x - width / 2, GUTTER + this.width - width);
      this.label(text, left, this.bottom + 14, 200, "soft");
    }
  }

  drawPath() {
    for (const [start, end, name] of this.data.phases) {
      const left = Math.max(this.x(start), GUTTER);
      const width = Math.min(this.x(end), GUTTER + this.width) - left - 1;
      if (width < 1) continue;
      this.pen.fillStyle = colour("rule");
      this.pen.fillRect(left, 0, width, 19);
      if (width > 30) this.label(name, left + 4, 10, width - 6);
    }
    this.drawStack(PARTS.map((part, i) => [part, this.data.path[i]]), 22, STRIP);
  }

  // Each column of pixels is filled by how much of its time each layer takes.
  drawStack(layers, top, height) {
    const filled = new Float64Array(this.width);
    for (const [name, [starts, ends, fullness]] of layers) {
      const shares = new Float64Array(this.width);
      starts.forEach((start, i) => {
        const left = Math.max(this.x(start) - GUTTER, 0);
        const right = Math.min(this.x(ends[i]) - GUTTER, this.width);
        for (let x = Math.floor(left); x < right; x++) {
          shares[x] += (Math.min(right, x + 1) - Math.max(left, x)) * fullness[i];
        }
      });
      this.pen.fillStyle = colour(name);
      shares.forEach((share, x) => {
        share = Math.min(share, 1 - filled[x]);
        filled[x] += share;
        this.pen.fillRect(GUTTER + x, top + height * (1 - filled[x]), 1, height * share);
      });
    }
  }

  drawMessages() {
    const { pen, data: { messages, total } } = this;
    const inView = [...messages.sent.keys()].filter(
      (i) => messages.sent[i] <= this.to && messages.arrived[i] >= this.from);
    // Steps of the golden ratio thin them out evenly, without locking on to a protocol's period.
    const share = MOST_LINES / inView.length;
    const drawn = inView.filter((i) => (i * 0.6180339887) % 1 < share);
    this.lines = drawn.map((i) => {
      const [from, to] = [this.y(messages.from[i]), this.y(messages.to[i])];
      const edge = (from <= to ? BAND : -BAND) / 2;
      const landing = from === to ? to + ROW / 2 : to - edge;
      return [i, this.x(messages.sent[i]), from + edge, this.x(messages.arrived[i]), landing];
    });
    const sparse = drawn.length < 200;
    for (const critical of [0, 1]) {
      pen.strokeStyle = pen.fillStyle = colour(critical ? "critical" : "message");
      pen.lineWidth = critical && sparse ? 1.6 : 1;
      pen.globalAlpha = sparse ? 1 : 0.4 + 0.25 * critical;
      for (const [i, x1, y1, x2, y2] of this.lines) {
        if (messages.critical[i] !== critical) continue;
        pen.beginPath();
        pen.moveTo(x1, y1);
        pen.lineTo(x2, y2);
        pen.stroke();
        pen.beginPath();
        if (sparse) pen.arc(x2, y2, 2.5, 0, 7);
        pen.fill();
      }
    }
    pen.globalAlpha = 1;
    const [shown, all] = [drawn.length, total].map((count) => count.toLocaleString("en"));
    this.status.textContent = drawn.length < total ? `Showing ${shown} of ${all} messages.` : "";
  }

  hover({ offsetX: x, offsetY: y, clientX, clientY }) {
    const distance = ([, x1, y1, x2, y2]) => {
      const [dx, dy] = [x2 - x1, y2 - y1];
      const along = Math.max(0, Math.min(1, ((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy)));
      return Math.hypot(x1 + along * dx - x, y1 + along * dy - y);
    };
    const [near] = this.lines.filter((l) => distance(l) < 5).sort((a, b) => distance(a) - distance(b));
    if ((tip.hidden = !near)) return;
    const { messages: m, rows, labels } = this.data, [i] = near;
    tip.textContent = [
      `${rows[m.from[i]]} → ${rows[m.to[i]]}: ${size(m.bytes[i])}`,
      `sent at ${duration(m.sent[i])}, ${duration(Math.max(m.arrived[i] - m.sent[i], 0))} on its way`,
      `phase ${labels.phase[m.phase[i]]}`,
      labels.source[m.source[i]].replaceAll("/", " › "),
    ].join("\n");
    tip.style.left = `${Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${clientY + 14}px`;
  }
}

for (const section of document.querySelectorAll(".timeline")) new Timeline(section);

for (const select of document.querySelectorAll("select")) {
  const options = select.closest(".choice").querySelectorAll(":scope > .option");
  select.onchange = () => options.forEach((each, i) => (each.hidden = i !== select.selectedIndex));
}
