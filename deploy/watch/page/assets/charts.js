// Axes and charts, in SVG. A chart takes any number of series, from one job or from several.

// An axis says how its values are written, and which distances between its ticks are round.
function roundStride(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999999);
}

const CLOCK_STRIDES = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const AXES = {
  number: { tick: compact, say: number, stride: roundStride },
  step: { tick: compact, say: (step) => `step ${count(step)}`, stride: (least) => roundStride(Math.max(least, 1)) },
  time: {
    tick: duration,
    say: duration,
    stride: (least) => least <= 5 ? roundStride(least)
      : CLOCK_STRIDES.find((stride) => stride >= least) ?? 86400 * roundStride(Math.max(least / 86400, 1)),
  },
  size: { tick: size, say: size, stride: (least) => 2 ** Math.ceil(Math.log2(Math.max(least, 1))) },
};

function scale(low, high, from, to, isLog = false) {
  const bend = isLog ? Math.log : (value) => value;
  const slope = (to - from) / (bend(high) - bend(low) || 1);
  const place = (value) => Math.round(10 * (from + (bend(value) - bend(low)) * slope)) / 10;
  return Object.assign(place, { low, high, from, to, valueAt: (pixel) => low + (pixel - from) / slope });
}

function ticksOf(axis, low, high, wanted) {
  const stride = axis.stride((high - low) / wanted || 1);
  const first = Math.ceil(low / stride);
  const length = clamp(Math.floor(high / stride + 1e-9) - first + 1, 0, 2 * wanted);
  return Array.from({ length }, (_, index) => (first + index) * stride);
}

function logTicks(low, high) {
  const powers = ticksOf(AXES.step, Math.log10(low), Math.log10(high), 4);
  return powers.length > 1 ? powers.map((power) => 10 ** power) : ticksOf(AXES.number, low, high, 4);
}

const line = (name, x1, y1, x2, y2) => svg(`line.${name}`, { x1, y1, x2, y2 });
const label = (name, x, y, anchor, text) => svg(`text${name}`, { x, y, "text-anchor": anchor }, text);
const box = (x, y, width, height) => `M${x} ${y}h${+width.toFixed(2)}v${+height.toFixed(2)}h${-width.toFixed(2)}z`;
const pointerIn = (event) => {
  const frame = event.currentTarget.ownerSVGElement.getBoundingClientRect();
  return [event.clientX - frame.left, event.clientY - frame.top];
};

const bottomAxis = (axis, x, y) =>
  (axis.ticks ?? ticksOf(axis, x.low, x.high, Math.max(2, (x.to - x.from) / 85)))
    .map((tick) => label("", x(tick), y + 15, "middle", axis.tick(tick)));

// Marks that would overlap share one line, with a sign for each kind, and all are named under the pointer.
const MARKS = {
  failed: { shape: "m-4.5-3 1.5-1.5 3 3 3-3 1.5 1.5-3 3 3 3-1.5 1.5-3-3-3 3-1.5-1.5 3-3z", sign: "✕", name: "loss or error" },
  recovered: { shape: "m0-5.5 5.5 5.5-5.5 5.5-5.5-5.5z", sign: "◆", name: "failover or rollback" },
  slow: { shape: "m0-4.5 5 9h-10z", sign: "▲", name: "straggler" },
  idle: { shape: "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0", sign: "●", name: "move or command" },
};

function drawMarks(marks, placeOf, x, top, bottom) {
  const groups = [];
  const visible = marks.filter((mark) => placeOf(mark) >= x.low && placeOf(mark) <= x.high);
  for (const mark of visible.sort((a, b) => placeOf(a) - placeOf(b))) {
    const at = x(placeOf(mark));
    if (!groups.length || at - groups.at(-1).at > 11 * new Set(groups.at(-1).marks.map(({ tone }) => tone)).size) groups.push({ at, marks: [] });
    groups.at(-1).marks.push(mark);
  }
  return groups.map(({ at, marks }) => {
    const tones = Object.keys(MARKS).filter((tone) => marks.some((mark) => mark.tone === tone));
    const lines = () => [
      `At ${duration(marks[0].at)}, step ${count(marks[0].step)}`,
      ...marks.slice(0, 6).map((mark) => mark.text),
      marks.length > 6 && `and ${marks.length - 6} more`,
    ];
    return svg(`g.marks.${tones[0]}`, tipOf(lines), line("mark", at, top, at, bottom),
      svg("rect.plot", { x: at - 6, y: top - 14, width: 12, height: 14 }),
      tones.map((tone, nth) => svg(`path.fill.${tone}`, { d: `M${at + 11 * nth} ${top - 7}${MARKS[tone].shape}` })).reverse());
  });
}

// An element that draws itself for the width that it is given, and again when that changes.
const sizes = new ResizeObserver((entries) => entries.forEach((entry) => entry.target.redraw()));
function responsive(height, title, draw) {
  const frame = html("div.drawing", { style: `height:${height}px` });
  frame.redraw = () => {
    if (!frame.isConnected) return sizes.unobserve(frame);
    frame.replaceChildren(svg("svg", { height, role: "img", "aria-label": title }, draw(frame.clientWidth)));
  };
  sizes.observe(frame);
  return frame;
}

// A point is [x, y], or [x, y, least, most] where it stands for several.
function drawSeries({ points, tone }, x, y, width) {
  if (width) {
    const stem = ([at, value]) => box(x(at) - width / 2, y(value), width, y.from - y(value));
    return svg(`path.fill.${tone}`, { d: points.map(stem).join("") });
  }
  const through = (column) => points.map((point) => `${x(point[0])} ${y(point[column] ?? point[1])}`);
  return svg(`g.${tone}`,
    svg("path.band", { d: `M${[...through(2), ...through(3).reverse()].join("L")}z` }),
    svg("path.curve", { d: `M${through(1).join("L")}` }),
    points.length <= 24 && points.map(([at, value]) => svg("circle.fill", { cx: x(at), cy: y(value), r: 2.5 })));
}

function rangeOf(values, fromZero, isLog) {
  const [low, high] = [least(values), most(values)];
  if (fromZero) return [0, 1.08 * high || 1];
  if (isLog) return [low / 1.05, high * 1.05];
  const margin = (high - low) / 20 || Math.abs(high) / 20 || 1;
  return [low >= 0 ? Math.max(0, low - margin) : low - margin, high + margin];
}

function frameOf({ width, height, span, range: [low, high], isLog, across, up }) {
  const ticks = isLog ? logTicks(low, high) : ticksOf(up, low, high, Math.max(4, height / 40));
  const left = 12 + 6.4 * most([2, ...ticks.map((tick) => up.tick(tick).length)]);
  const x = scale(span[0], span[1], left, width - 12);
  const y = scale(low, high, height - 20, 16, isLog);
  const rule = (tick) => [line("grid", left, y(tick), x.to, y(tick)), label("", left - 8, y(tick) + 4, "end", up.tick(tick))];
  return { x, y, axes: [ticks.map(rule), bottomAxis(across, x, y.from)] };
}

// The titles of the charts whose scale the user has turned from its default.
const rescaled = new Set();

function logSwitch(title, values, changed) {
  const canBeLog = least(values) > 0 && most(values) > 3 * least(values);
  const isLog = canBeLog && most(values) > 1000 * least(values) !== rescaled.has(title);
  const turn = () => {
    rescaled.delete(title) || rescaled.add(title);
    changed();
  };
  return { isLog, button: canBeLog && html("button.small.push", { onclick: turn }, isLog ? "linear" : "log scale") };
}

const nearest = (points, at) =>
  points.reduce((best, point) => (Math.abs(point[0] - at) < Math.abs(best[0] - at) ? point : best));

function savedMark(at, x, top, bottom) {
  const hasRoom = x.to - at > 80;
  return svg("g.saved.fine", line("stroke", at, top, at, bottom), label(".toned", at + (hasRoom ? 5 : -5), top + 9, hasRoom ? "start" : "end", "saved model"));
}

// With a `barWidth`, the widest that they may be, the points are bars.
function chart({ title, series, across, up, span, marks = [], markAt, height = 170, fromZero, isLog, barWidth, savedStep }) {
  return responsive(height, title, (width) => {
    const all = series.flatMap(({ points }) => points);
    const range = rangeOf(all.flatMap((point) => point.slice(1)), fromZero, isLog);
    const { x, y, axes } = frameOf({ width, height, span, range, isLog, across, up });
    const [left, top, bottom] = [x.from, y.to, y.from];
    const cursor = line("cursor", 0, top, 0, top);
    const values = (event) => {
      const [at] = nearest(all, x.valueAt(pointerIn(event)[0]));
      setAttributes(cursor, { x1: x(at), x2: x(at), y2: bottom });
      const valueOf = ({ name, points }) => {
        const [place, value] = nearest(points, at);
        return (place === at || !barWidth) && `${name}: ${up.say(value)}`;
      };
      return [capital(across.say(at)), ...series.map(valueOf)];
    };
    return [
      axes,
      series.map((each) => drawSeries(each, x, y, barWidth && clamp((0.7 * (x.to - x.from)) / all.length, 1, barWidth))),
      savedStep > 0 && savedMark(x(clamp(savedStep, ...span)), x, top, bottom),
      cursor,
      svg("rect.plot", { x: left, y: top, width: Math.max(0, x.to - left), height: bottom - top },
        tipOf(values), { onpointerout: () => cursor.setAttribute("y2", top) }),
      drawMarks(marks, markAt, x, top, bottom),
    ];
  });
}
