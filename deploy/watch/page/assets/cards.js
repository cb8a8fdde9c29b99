// The cards of a job's page. Each is null where the job has nothing to put in it.

const findingOn = (status, { pid, host }) =>
  status.findings.find((each) => each.pid === pid && (!each.host || each.host === host));

function timelineCard(status, past, changed) {
  if (!past.lanes.length) return null;
  const lanes = past.lanes.map((lane) => ({ ...lane, tone: findingOn(status, lane)?.severity ?? (lane.silences.length && "stuck") }));
  const showAll = () => {
    zoom = null;
    changed();
  };
  const tones = Object.keys(MARKS).filter((tone) => past.marks.some((mark) => mark.tone === tone));
  return card("Timeline",
    [zoom ? html("button.small", { onclick: showAll }, "Show all") : note("drag to zoom"),
      html("div.row.push", ACTIVITIES.map((activity) => key(activity, activity)),
        lanes.some(({ silences }) => silences.length) && key("stuck", "silent"),
        tones.map((tone) => html(`span.small.${tone}`, html("span.toned", MARKS[tone].sign), html("span.soft", ` ${MARKS[tone].name}`))))],
    html("div.timeline", timeline({ ...past, lanes }, changed)));
}

// A metric shares its chart with the same one on the validation rows.
function metricChart(title, curves, { state, metrics, saved_step: savedStep }, marks, changed) {
  const series = curves.filter(({ points }) => points.length)
    .map(({ name, points }, index) => ({ name, points, tone: index ? "second" : "first" }));
  const points = series.flatMap((each) => each.points);
  const { isLog, button } = logSwitch(title, points.flatMap((point) => point.slice(1)), changed);
  const span = [least(points.map(([step]) => step)), most(points.map(([step]) => step))];
  if (span[0] === span[1]) span[0] -= 1;
  // A job that is done has the figures of the model that it has saved, if that has this one.
  const figureOf = ({ name, points }) => (state === "done" ? metrics[name] : points.at(-1)[1]);
  const legend = (each) => `${each.name === title ? "" : "validation "}${figureOf(each) == null ? "" : number(figureOf(each))}`;
  return html("div.metric",
    html("div.row", html("h3", title),
      series.map((each) => key(each.tone, legend(each))),
      curves.map(({ name, not_finite_at: step }) => step > 0 && html("span.small.toned.failed", `${name} is not a number at step ${count(step)}`)),
      button),
    points.length > 0 && chart({ title, series, span, marks, isLog, savedStep, across: AXES.step, up: AXES.number, markAt: (mark) => clamp(mark.step, ...span) }));
}

function metricsCard(status, { curves, marks }, changed) {
  const groups = new Map();
  for (const curve of curves) {
    const plain = curve.name.replace(/^validation_/, "");
    const title = curves.some(({ name }) => name === plain) ? plain : curve.name;
    groups.set(title, [...(groups.get(title) ?? []), curve].sort((a, b) => a.name.length - b.name.length));
  }
  return curves.length > 0 && card("Metrics",
    note(status.saved_step ? `by step; the figures are those of the saved model, from step ${count(status.saved_step)}` : "by step"),
    html("div.charts", [...groups].map(([title, group]) => metricChart(title, group, status, marks, changed))));
}

function partitionsCard({ partition_seconds: each, median_partition_seconds: median, slowest_partitions: slowest, findings }) {
  if (!slowest.length) return null;
  const isBlamed = (partition) => findings.some((finding) => finding.kind === "skew" && finding.partition === partition);
  const points = each.map((seconds, partition) => [partition, seconds]);
  const series = [
    { name: "compute", tone: "first", points: points.filter(([partition]) => !isBlamed(partition)) },
    { name: "compute", tone: "slow", points: points.filter(([partition]) => isBlamed(partition)) },
  ].filter(({ points }) => points.length);
  return card("Partitions", note(`compute time in a step; the median is ${duration(median)}`),
    each.length > 1 && chart({ title: "Compute time of each partition", series, span: [-0.5, each.length - 0.5], height: 130,
      across: { ...AXES.step, say: (partition) => `partition ${partition}` }, up: AXES.time, fromZero: true, barWidth: 28 }),
    table([
      ["Slowest", "", (row) => html(isBlamed(row.partition) ? "span.toned.slow" : "span", `partition ${row.partition}`)],
      ["Time", ".number", (row) => duration(row.seconds)],
      ["× median", ".number", (row) => (median > 0 ? number(+(row.seconds / median).toPrecision(2)) : "")],
      ["Holds", ".wide.soft", (row) => /\((.*)\)$/s.exec(row.description)?.[1] ?? ""],
    ], slowest.slice(0, 3)));
}

function timeCard({ seconds, workers_seconds: spent }) {
  const shares = (title, parts) => {
    const whole = sum(parts.map(([, , value]) => value));
    return whole > 0 && [html("h3", title), bar(parts.map(([tone, , value]) => [tone, value / whole])),
      table([["", ".wide", ([tone, name]) => key(tone, name)], ["", ".number", ([, , value]) => duration(value)],
        ["", ".number.soft", ([, , value]) => percent(value / whole)]], parts)];
  };
  return seconds.load + seconds.steps > 0 && card("Where the time went", null, html("div.charts.pair",
    html("div.stack", shares("The job", [["load", "loading", seconds.load], ["compute", "steps", Math.max(0, seconds.steps - seconds.update)],
      ["recovered", "master's update", seconds.update], ["transfer", "commits", seconds.commit],
      ["wait", "the rest", Math.max(0, seconds.elapsed - seconds.load - seconds.steps - seconds.commit)]])),
    html("div.stack", shares("All workers together", [...ACTIVITIES.map((activity) => [activity, activity, spent[activity]]),
      ...(spent.silent > 0 ? [["stuck", "silent", spent.silent]] : [])]))),
    note("The rest is starting, recovering, any step that has not ended, and writing the output."));
}

function overTime(title, up, series, past, options) {
  return html("div", html("div.row", html("h3", title), series.length > 1 && series.map(({ name, tone }) => key(tone, name))),
    chart({ title, series, up, across: AXES.time, span: [past.from, past.seconds], height: 130, fromZero: true, ...options }));
}

const column = (rows, index, name, tone = "first") => ({ name, tone, points: rows.map((row) => [row[0], row[index]]) });

function commitsCard(past) {
  const { commits, commit_count: total } = past;
  return total > 0 && card("Commits", note(`${count(total)} seen${total > commits.length ? "; each bar is the largest of its time" : ""}`),
    html("div.charts.pair",
      overTime("Size", AXES.size, [column(commits, 1, "size")], past, { barWidth: 4 }),
      overTime("Duration", AXES.time, [column(commits, 2, "duration")], past, { barWidth: 4 })));
}

function memoryCard(past) {
  const { course } = past;
  const known = (index, ...rest) => column(course.filter((moment) => moment[index] > 0), index, ...rest);
  const hasSpilled = course.some((moment) => moment[4] > 0);
  return course.some((moment) => moment[2] + moment[3] > 0) && card("Memory and spill", note(hasSpilled ? "what did not fit in --memory went to disk" : "nothing was spilled to disk"),
    html("div.charts.pair",
      overTime("Memory", AXES.size, [known(2, "largest worker"), known(3, "leader", "second")].filter(({ points }) => points.length), past),
      hasSpilled && overTime("Spilled so far", AXES.size, [column(course, 4, "spilled", "slow")], past)));
}

const logTable = (rows, show) => table([
  ["At", ".number", (row) => duration(row.at)], ["Step", ".number", (row) => count(row.step)], ["", ".wide", show]], rows);

const eventsCard = ({ marks, marks_left_out: leftOut }) => marks.length > 0 &&
  card("What happened", leftOut > 0 && note(`${count(leftOut)} more are in events.jsonl`),
    logTable(marks, ({ tone, text }) => [html(`span.toned.${tone}`, `${MARKS[tone].sign} `), sentence(text)]));

function appCard({ counters, messages }) {
  const totals = Object.entries(counters);
  return totals.length + messages.length > 0 && card("From the app", null,
    totals.length > 0 && html("div.options", totals.map(([name, value]) => html("div", html("span.soft", `${name} `), count(value)))),
    messages.length > 0 && logTable(messages, ({ text }) => text));
}

function workersCard(status) {
  const { workers, leader } = status;
  const isRunning = status.state === "running";
  const name = (worker) => {
    const finding = findingOn(status, worker);
    return html(finding ? `span.toned.${finding.severity}` : "span", String(worker.pid));
  };
  const shares = ({ seconds }) => [...ACTIVITIES, "silent"]
    .map((activity) => [activity === "silent" ? "stuck" : activity, seconds[activity] / (sum(Object.values(seconds)) || 1)]);
  return workers.length > 0 && card("Workers", leader?.pid && note(`led by master ${leader.pid} on ${leader.host}, in epoch ${status.epoch}`),
    table([
      ["Process", "", name],
      ["Host", "", (worker) => worker.host],
      ["Threads", ".number", (worker) => count(worker.threads)],
      ["Partitions", ".number", (worker) => count(worker.partitions)],
      ["Peak memory", ".number", (worker) => size(worker.peak_memory_bytes)],
      ["Spilled", ".number", (worker) => size(worker.spilled_bytes)],
      isRunning && ["Last heard", ".number", (worker) => `${worker.heartbeat_age_seconds.toFixed(1)} s ago`],
      isRunning && ["Now", "", (worker) => (worker.benched ? "benched" : worker.activity) + (worker.owes ? `, owes ${worker.owes}` : "")],
      ["Its time", ".wide", (worker) => bar(shares(worker))],
    ].filter(Boolean), [...workers].sort((a, b) => !findingOn(status, a) - !findingOn(status, b))));
}

const resultCard = ({ state, message }) => state === "done" && message && card("Result", null, html("pre.scroll", message));

const optionsCard = ({ options }) => card("Options", note("as they took effect"),
  html("div.options.code", Object.entries(options).map(([name, value]) => html("div", html("span.soft", `--${name} `), value))));
