// What each worker has done over time, under the job's pace and its marks.

const ACTIVITIES = ["load", "compute", "transfer", "wait"];
const PACE_HEIGHT = 46;
const NAMED_LANE_HEIGHT = 14;

// The seconds that the user has zoomed in on.
let zoom = null;

// A lane's `cells` are runs of four numbers: the millisecond at which the cell ends, and the
// percentages of loading, computing and transferring in it.
function cellsOf(lane) {
  const cells = [];
  for (let index = 0, from = lane.from; index < lane.cells.length; index += 4) {
    const [to, ...busy] = lane.cells.slice(index, index + 4);
    cells.push({ from, to: to / 1000, shares: [...busy, Math.max(0, 100 - sum(busy))].map((part) => part / 100) });
    from = to / 1000;
  }
  return cells;
}

// One path for each activity, however many lanes there are.
function drawCells(lanes, x, laneTop, height) {
  const paths = ACTIVITIES.map(() => []);
  const silences = [];
  const edges = (from, to) => [from, to].map((at) => x(clamp(at, x.low, x.high)));
  lanes.forEach((lane, row) => {
    const [begin, end] = edges(lane.from, lane.to);
    paths[3].push(box(begin, laneTop(row), end - begin, height));
    for (const { from, to, shares } of cellsOf(lane)) {
      const [left, right] = edges(from, to);
      let floor = laneTop(row) + height;
      for (const activity of [1, 0, 2]) {
        if (right <= left || shares[activity] === 0) continue;
        floor -= shares[activity] * height;
        paths[activity].push(box(left, +floor.toFixed(2), right - left, shares[activity] * height));
      }
    }
    for (const [left, right] of lane.silences.map(([from, to]) => edges(from, to))) {
      if (right > left) silences.push(box(left, laneTop(row), Math.max(right - left, 2), height));
    }
  });
  return [
    [3, 0, 1, 2].map((activity) => svg(`path.cells.${ACTIVITIES[activity]}`, { d: paths[activity].join("") })),
    svg("pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
      svg("rect", { width: 6, height: 6, style: "fill:var(--card)" }), line("hatch", 3, 0, 3, 6)),
    svg("path.silences", { d: silences.join(""), fill: height < 6 ? "var(--stuck)" : "url(#hatch)" }),
  ];
}

// Steps a second between each two points of the job's course.
function paceOf(course) {
  return course.slice(1).map(([to, step], index) => {
    const [from, before] = course[index];
    return { from, to, step, rate: to > from ? Math.max(0, step - before) / (to - from) : 0 };
  });
}

function drawPace(pace, x, top) {
  const shown = pace.filter(({ from, to }) => to > x.low && from < x.high);
  const peak = most([0, ...shown.map(({ rate }) => rate)]);
  const y = scale(0, peak || 1, top + PACE_HEIGHT, top + 4);
  const at = (time) => x(clamp(time, x.low, x.high));
  const outline = shown.map(({ from, to, rate }) => `${at(from)} ${y(rate)}L${at(to)} ${y(rate)}`).join("L");
  return [
    label(".name", 0, top + PACE_HEIGHT / 2 + 4, "start", "steps a second"),
    line("grid", x.from, y.from, x.to, y.from),
    peak > 0 && svg("g.first",
      svg("path.band", { d: `M${outline}V${y.from}H${at(shown[0].from)}z` }),
      svg("path.curve", { d: `M${outline}`, style: "stroke-width:1.2" }),
      label("", x.to + 8, y.to + 6, "start", compact(+peak.toPrecision(2))),
      label("", x.to + 8, y.from, "start", "0")),
  ];
}

function laneTip(lane, at) {
  if (at < lane.from || at > lane.to) return [lane.name, at < lane.from ? "not yet started" : lane.fate];
  const silence = lane.silences.find(([from, to]) => at >= from && at <= to);
  if (silence) return [lane.name, `silent for ${duration(silence[1] - silence[0])}, from ${duration(silence[0])}`];
  const cell = cellsOf(lane).find(({ to }) => at <= to);
  if (!cell) return [lane.name];
  return [lane.name, `${duration(cell.from)} to ${duration(cell.to)}`,
    ...ACTIVITIES.map((activity, index) => cell.shares[index] > 0 && `${activity} ${percent(cell.shares[index])}`)];
}

// The end of a name is what tells it from the others. On a cluster, that is the host's number.
function fitted({ name, pid, host }, room) {
  const short = name.length <= room ? name : name.endsWith(` on ${host}`) ? `${pid} on ${host}` : String(pid);
  if (short.length <= room) return short;
  const tail = (length) => (host.length <= length ? host : `…${host.slice(1 - length)}`);
  return pid === 1 ? tail(room) : `${pid} ${tail(Math.max(2, room - String(pid).length - 1))}`;
}

// Where lanes are too thin for all their names, those that the verdict names come first.
function drawNames(lanes, x, laneTop, height, pitch) {
  const taken = [];
  const rows = [...lanes.keys()].sort((a, b) => !lanes[a].tone - !lanes[b].tone);
  return rows.map((row) => {
    const lane = lanes[row];
    const y = laneTop(row) + height / 2 + 4;
    const room = pitch >= NAMED_LANE_HEIGHT ? 0 : lane.tone ? NAMED_LANE_HEIGHT : 2 * NAMED_LANE_HEIGHT;
    if (taken.some((other) => Math.abs(other - y) < room)) return null;
    taken.push(y);
    const tone = lane.tone ? `.toned.${lane.tone}` : "";
    return [
      label(`.name${tone}`, 0, y, "start", fitted(lane, Math.floor((x.from - 10) / 6.6))),
      label(tone, x.to + 8, y, "start", lane.fate ? "gone" : lane.silences.at(-1)?.[1] >= lane.to ? "silent" : `${percent(lane.busy)} busy`),
    ];
  });
}

function zoomOnDrag(x, top, bottom, changed) {
  const chosen = svg("rect.band.first", { y: top, height: bottom - top });
  let start = null;
  const edges = (event) => [start, clamp(pointerIn(event)[0], x.from, x.to)].sort((a, b) => a - b);
  return {
    chosen,
    stretch(event) {
      if (start !== null) setAttributes(chosen, { x: edges(event)[0], width: edges(event)[1] - edges(event)[0] });
    },
    handlers: {
      onpointerdown(event) {
        start = pointerIn(event)[0];
        chosen.classList.add("dragging");
        event.currentTarget.setPointerCapture(event.pointerId);
      },
      onlostpointercapture(event) {
        chosen.classList.remove("dragging");
        const [from, to] = edges(event);
        if (start !== null && to - from > 4) zoom = [x.valueAt(from), x.valueAt(to)];
        changed();
      },
    },
  };
}

function timeline({ lanes, course, marks, from: start, seconds }, changed) {
  const pitch = clamp(Math.floor(560 / lanes.length), 2, 30);
  const laneHeight = pitch - (pitch >= 20 ? 6 : pitch >= 5 ? 1 : 0);
  const top = 16;
  const laneTop = (row) => top + PACE_HEIGHT + 10 + row * pitch;
  const bottom = laneTop(lanes.length);
  const pace = paceOf(course);
  return responsive(bottom + 20, "What each worker did over time", (width) => {
    const names = clamp(14 + 6.6 * most(lanes.map(({ name }) => name.length)), 104, Math.max(104, width / 3));
    const x = scale(...(zoom ?? [start, seconds]), names, width - 66);
    const drag = zoomOnDrag(x, top, bottom, changed);
    const tip = (event) => {
      drag.stretch(event);
      const [across, down] = pointerIn(event);
      const at = x.valueAt(across);
      const lane = lanes[Math.floor((down - laneTop(0)) / pitch)];
      if (lane) return laneTip(lane, at);
      const now = pace.find(({ from, to }) => at >= from && at <= to);
      return now && [`At ${duration(now.to)}, step ${count(now.step)}`, `${number(now.rate, 3)} steps a second`];
    };
    return [
      drawPace(pace, x, top),
      drawCells(lanes, x, laneTop, laneHeight),
      drawNames(lanes, x, laneTop, laneHeight, pitch),
      bottomAxis(AXES.time, x, bottom),
      drag.chosen,
      svg("rect.plot", { x: x.from, y: top, width: Math.max(0, x.to - x.from), height: bottom - top }, tipOf(tip), drag.handlers),
      drawMarks(marks, (mark) => mark.at, x, top, bottom),
    ];
  });
}
