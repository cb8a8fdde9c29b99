// A sweep's trials: a curve for each on every metric's chart, their scores by option, and a table.

const HUES = 8;
const HUES_AMONG_MANY = 5;
const TRIAL_TONES = { done: "fine", running: "running", failed: "failed" };
const SAMPLES = ["fold", "bag"];

// What the user has chosen: the settings to colour, the trial under the pointer, and the table's order.
const pinned = new Set();
let focused = null;
let trialOrder = null;

// The folds or bags of one setting go together.
const settingOf = (trial) => trial.setting ?? trial.trial;
const optionsText = ({ options }, but = []) => Object.entries(options)
  .filter(([name]) => !but.includes(name))
  .sort(([a], [b]) => SAMPLES.includes(a) - SAMPLES.includes(b))
  .map(([name, value]) => `${name}=${value}`).join("  ");
const trialTitle = (trial) => `${trial.trial}${trial.rank ? `, rank ${trial.rank}` : ""}, ${trial.state}`;

// Few settings all have a colour. Of many, the user's choice has, or else the best.
function huesOf(trials) {
  const ranked = [...new Set(trials.map(settingOf))];
  const isLoneSetting = ranked.length === 1;
  const running = trials.filter(({ state }) => state === "running").map(settingOf);
  const chosen = pinned.size ? [...pinned] : ranked.length <= HUES ? ranked.sort()
    : trials[0].rank ? ranked.slice(0, HUES_AMONG_MANY) : [...new Set(running)].slice(0, HUES);
  return new Map(trials.map((trial, index) => {
    const place = isLoneSetting ? index : chosen.indexOf(settingOf(trial));
    return [trial.trial, place < 0 ? null : `hue${place % HUES}`];
  }));
}

function focusOn(name) {
  focused = name;
  for (const element of document.querySelectorAll(".focus")) element.refocus();
}

function togglePin(trial, changed) {
  pinned.delete(settingOf(trial)) || pinned.add(settingOf(trial));
  changed();
}

// `outlineOf` gives a trial's shape in this drawing, which is shown while the trial is in focus.
function focusMark(outlineOf) {
  const mark = svg("path.focus");
  mark.refocus = () => mark.setAttribute("d", outlineOf(focused) ?? "");
  mark.refocus();
  return mark;
}

// The pointer picks the nearest of `spots`, which are {trial, x, y, text}.
function picker(spots, x, y, changed) {
  const nearestTo = (event) => {
    const [across, down] = pointerIn(event);
    const distance = (spot) => Math.hypot(spot.x - across, spot.y - down);
    return spots.reduce((best, spot) => (distance(spot) < distance(best) ? spot : best));
  };
  const tip = (event) => {
    const { trial, text } = nearestTo(event);
    focusOn(trial.trial);
    return [trialTitle(trial), optionsText(trial), text()];
  };
  return svg("rect.plot", { x: x.from, y: y.to, width: Math.max(0, x.to - x.from), height: y.from - y.to }, tipOf(tip),
    { onpointerout: () => focusOn(null), onclick: (event) => togglePin(nearestTo(event).trial, changed) });
}

// A few trials that have gone astray must not flatten the rest, so they may leave the chart.
function withoutStrays(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const [low, high] = [0.1, 0.9].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  const reach = 2 * (high - low);
  return reach > 0 ? sorted.filter((value) => value >= low - reach && value <= high + reach) : sorted;
}

let clips = 0;
function clipped(x, y, ...content) {
  const id = `clip${++clips}`;
  return [svg("clipPath", { id }, svg("rect", { x: x.from - 6, y: y.to - 4, width: Math.max(0, x.to - x.from + 12), height: y.from - y.to + 8 })),
    svg("g", { "clip-path": `url(#${id})` }, content)];
}

function trialChart({ name, trials: curves }, trials, hues, isScore, changed) {
  const drawn = trials.filter(({ trial }) => Object.hasOwn(curves, trial));
  const pointsOf = (some) => some.flatMap(({ trial }) => curves[trial]);
  const coloured = drawn.filter(({ trial }) => hues.get(trial));
  const values = [...withoutStrays(pointsOf(drawn).map(([, value]) => value)), ...pointsOf(coloured).map(([, value]) => value)];
  const { isLog, button } = logSwitch(name, values, changed);
  const steps = pointsOf(drawn).map(([step]) => step);
  const height = isScore ? 260 : 170;
  return html(`div.metric${isScore ? ".whole" : ""}`, html("div.row", html("h3", name), isScore && note(`by the trial's own steps${trials.some((trial) => trial.saved_step) ? "; a dot marks its saved model" : ""}`), button),
    responsive(height, `${name} of each trial`, (width) => {
      const { x, y, axes } = frameOf({ width, height, span: [Math.min(least(steps), most(steps) - 1), most(steps)],
        range: rangeOf(values, false, isLog), isLog, across: AXES.step, up: AXES.number });
      // Browsers draw nothing of a path that reaches too far.
      const up = (value) => clamp(y(isLog ? Math.max(value, Number.MIN_VALUE) : value), -1e4, 1e4);
      const outlineOf = (trial) => Object.hasOwn(curves, trial)
        ? `M${curves[trial].map(([step, value]) => `${x(step)} ${up(value)}`).join("L")}h0` : null;
      // It marks the model that the trial has saved, or has now.
      const dot = ({ trial, saved_step: savedStep, metrics }) => {
        const [step, value] = savedStep && metrics[name] != null ? [savedStep, metrics[name]] : curves[trial].at(-1);
        return svg("circle.fill", { cx: x(step), cy: up(value), r: 3 });
      };
      const spots = drawn.flatMap((trial) => curves[trial.trial].map(([step, value]) =>
        ({ trial, x: x(step), y: up(value), text: () => `${number(value)} at step ${count(step)}` })));
      return [axes,
        clipped(x, y,
          drawn.map(({ trial }) => !hues.get(trial) && svg("path.curve.rest", { d: outlineOf(trial) })),
          coloured.map((trial) => svg(`g.${hues.get(trial.trial)}`, svg("path.curve", { d: outlineOf(trial.trial) }), dot(trial))).reverse(),
          focusMark(outlineOf)),
        picker(spots, x, y, changed)];
    }));
}

// A grid's few values stand evenly apart, and a random search's many on a scale.
function optionAxis(texts) {
  const areNumbers = texts.every((text) => text.trim() !== "" && Number.isFinite(+text));
  const values = [...new Set(texts)].sort(areNumbers ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare);
  if (!areNumbers || values.length <= HUES) {
    const stride = (least) => Math.ceil(values.length <= HUES ? 1 : least);
    const tick = (index) => (values[index].length > 9 ? `${values[index].slice(0, 8)}…` : values[index]);
    return { placeOf: (text) => values.indexOf(text), span: [-0.5, values.length - 0.5], across: { stride, tick } };
  }
  const isLog = +values[0] > 0 && +values.at(-1) > 20 * values[0];
  const placeOf = (text) => (isLog ? Math.log10(+text) : +text);
  const [low, high] = [placeOf(values[0]), placeOf(values.at(-1))];
  const ticks = ticksOf(AXES.step, Math.floor(low), high, 6)
    .flatMap((power) => (high - low < 2.5 ? [1, 2, 5] : [1]).map((factor) => power + Math.log10(factor)))
    .filter((place) => place >= low && place <= high);
  return { placeOf, span: [low - (high - low) / 20, high + (high - low) / 20],
    across: isLog ? { ticks, tick: (power) => compact(10 ** power) } : AXES.number };
}

function optionChart(option, ranked, hues, changed) {
  const scoreOf = (trial) => trial.mean_score ?? trial.score;
  const { placeOf, span, across } = optionAxis(ranked.map(({ options }) => options[option]));
  const range = rangeOf([scoreOf(ranked[0]), ...withoutStrays(ranked.map(scoreOf))]);
  return html("div.option", html("h3", html("span.soft", "--"), option),
    responsive(150, `Score by ${option}`, (width) => {
      const { x, y, axes } = frameOf({ width, height: 150, span, range, across, up: AXES.number });
      const spots = ranked.map((trial) =>
        ({ trial, x: x(placeOf(trial.options[option])), y: clamp(y(scoreOf(trial)), -1e4, 1e4), text: () => number(scoreOf(trial)) }));
      const dot = ({ trial: { trial }, x: cx, y: cy }) =>
        svg(`circle.fill.${hues.get(trial) ?? "rest"}`, { cx, cy, r: hues.get(trial) ? 4 : 3 });
      const ringOf = (name) => {
        const spot = spots.find(({ trial }) => trial.trial === name);
        return spot && `M${spot.x - 6} ${spot.y}a6 6 0 1 0 12 0a6 6 0 1 0-12 0`;
      };
      return [axes, clipped(x, y, spots.map(dot).reverse(), focusMark(ringOf)), picker(spots, x, y, changed)];
    }));
}

function trialTable({ trials, ranking }, hues, changed) {
  const namesIn = (field) => [...new Set(trials.flatMap((trial) => Object.keys(trial[field])))];
  const figure = (title, valueOf, classes = "") => ({ title, classes: `.number${classes}`, valueOf,
    show: (trial) => (valueOf(trial) === null ? "not a number" : valueOf(trial) === undefined ? "" : number(valueOf(trial))) });
  const columns = [
    ranking && figure("Rank", ({ rank }) => rank),
    { title: "Trial", valueOf: ({ trial }) => trial, show: ({ trial }) => html(`span.key.plain.${hues.get(trial) ?? "rest"}`, trial) },
    namesIn("options").sort((a, b) => SAMPLES.includes(a) - SAMPLES.includes(b))
      .map((name) => ({ title: `--${name}`, valueOf: ({ options }) => options[name] })),
    { title: "State", valueOf: ({ state }) => state, show: ({ state }) => html(`span.toned.${TRIAL_TONES[state] ?? "idle"}`, state) },
    figure("Steps", ({ steps }) => steps),
    trials.some((trial) => trial.saved_step) && figure("Saved at", ({ saved_step: step }) => step),
    ranking && figure(ranking.metric, ({ score }) => score, ".score"),
    trials.some((trial) => "mean_score" in trial) && figure("Mean", ({ mean_score: mean }) => mean, ".score"),
    namesIn("metrics").filter((name) => name !== "progress" && name !== ranking?.metric).slice(0, HUES)
      .map((name) => figure(name, ({ metrics }) => metrics[name], ".soft")),
    trials.some(({ cause }) => cause) && { title: "Cause", classes: ".cause.soft", valueOf: ({ cause }) => cause },
  ].flat().filter(Boolean);

  const sortedBy = columns[trialOrder?.index];
  const compare = (a, b) => ((a == null) - (b == null)) ||
    trialOrder.sign * (Number.isNaN(a - b) ? String(a).localeCompare(String(b), "en", { numeric: true }) : a - b);
  const rows = [...trials].sort(sortedBy
    ? (a, b) => compare(sortedBy.valueOf(a), sortedBy.valueOf(b))
    : (a, b) => (b.state === "running") - (a.state === "running"));
  const heading = ({ title }, index) => {
    const sign = trialOrder?.index === index ? trialOrder.sign : 0;
    const turn = () => {
      trialOrder = sign < 0 ? null : { index, sign: sign ? -1 : 1 };
      changed();
    };
    return html("button.sort", { onclick: turn }, title, ["↓", "", "↑"][sign + 1]);
  };
  const list = table(columns.map((each, index) => [heading(each, index), each.classes ?? "", each.show ?? each.valueOf]), rows,
    (trial) => ({ "data-key": trial.trial, onpointerenter: () => focusOn(trial.trial), onpointerleave: () => focusOn(null),
      onclick: () => getSelection().isCollapsed && togglePin(trial, changed) }));
  list.classList.add("trials");
  return list;
}

function trialsCard(status, { trial_curves: charts }, changed) {
  const { trials, ranking } = status;
  if (!trials) return null;
  const hues = huesOf(trials);
  const isScore = ({ name }) => name === ranking?.metric;
  const ranked = trials.filter((trial) => trial.rank && settingOf(trial) === trial.trial);
  const varied = Object.keys(trials[0].options)
    .filter((name) => !SAMPLES.includes(name) && ranked.some(({ options }) => options[name] !== ranked[0].options[name]));
  const unpin = () => {
    pinned.clear();
    changed();
  };
  return card("Trials",
    [note(ranking ? `${ranking.best === "max" ? "higher" : "lower"} ${ranking.metric} is better` : "not ranked"),
      pinned.size ? html("button.small.push", { onclick: unpin }, "Clear the choice") : html("span.soft.small.push", "click trials to compare them")],
    trialTable(status, hues, changed),
    charts.filter(isScore).map((each) => trialChart(each, trials, hues, true, changed)),
    html("div.charts", charts.map((each) => !isScore(each) && trialChart(each, trials, hues, false, changed))),
    ranked.length > 2 && [html("div.row.section", html("h2", "Score by option"), note(`${"mean_score" in ranked[0] ? "mean " : ""}${ranking.metric}`)),
      html("div.charts", varied.map((option) => optionChart(option, ranked, hues, changed)))]);
}
