// The top of a job's page: what it is, how it fares, and its figures.

const STATE_TONES = { running: "running", done: "fine", failed: "failed" };
const statePill = (state) => (trouble && state === "running"
  ? html("span.pill.idle", "Last seen running") : html(`span.pill.${STATE_TONES[state] ?? "idle"}`, capital(state)));

// A sentence that starts with a path or an option keeps its case.
const sentence = (text) => (/^[a-z]+:? /.test(text) ? capital(text) : text);

function heading(status, links) {
  return html("header",
    html("div.row", links.home ? html("a", { href: links.home }, "All jobs") : html("span.soft", "bsp-run"),
      html("span.soft", "/"), html("h1", status.job), statePill(status.state),
      links.report && html("a.push.small", { href: links.report, download: `${status.job}.html` }, "Save as a report")),
    html("p.soft.small",
      [status.app, status.started_at > 0 && `started ${date(status.started_at)}`, status.output].filter(Boolean).join("  ·  ")));
}

const trialCounts = ({ trial_counts: counts }) => `${counted(sum(Object.values(counts)), "trial")}: ${
  Object.entries(counts).filter(([, trials]) => trials > 0).map(([state, trials]) => `${count(trials)} ${state}`).join(", ")}`;

function sweepVerdict(status) {
  const { state, best_trial: best, trials } = status;
  const hasRivals = trials.some((trial) => settingOf(trial) !== settingOf(trials[0])) || !trials[0].setting;
  const lead = !hasRivals ? "The trials have" : state === "done" ? "The best is" : "The best so far is";
  return { tone: "fine", word: state,
    text: best ? `${lead} ${best}` : trialCounts(status), advice: best && `${trialCounts(status)}.` };
}

function failedTrials({ trials = [] }) {
  const [first, ...more] = trials.filter(({ state }) => state === "failed");
  return first && html("p.also.failed", html("span.word", "failed"), `${first.trial} (${optionsText(first)}): ${first.cause}`,
    more.length > 0 && html("span.soft", ` (and ${counted(more.length, "more trial")})`));
}

const resumption = ({ resumed_step: step }) => (step === undefined ? "" : `It was resumed from step ${count(step)}.`);

// With nothing wrong now, a job's newest trouble leads, and otherwise its state.
function calmVerdict(status, { marks, lanes }) {
  const steps = counted(status.committed_step, "step");
  const took = duration(status.seconds.elapsed);
  if (status.state !== "done" && status.state !== "running") {
    const isResumable = status.state === "stopped" || status.state === "interrupted";
    return { tone: "idle", word: status.state, text: status.message || `The job was ${status.state}`,
      advice: `${steps} committed in ${took}.${isResumable ? " The same command resumes the job." : ""}` };
  }
  if (status.trials) return sweepVerdict(status);
  const newest = status.incidents.at(-1);
  if (newest) {
    return { tone: "recovered", word: status.state === "done" ? "Done, after a recovery" : "Recovered", text: newest.text,
      advice: status.state === "done" ? `The job went on, and finished ${steps} in ${took}.` : "Nothing is slow or stuck now.",
      shows: newest };
  }
  if (status.state === "done") {
    const silent = lanes.find(({ silences }) => silences.length);
    const late = marks.find(({ tone }) => tone === "slow");
    const remark = silent ? `${silent.name} was silent for a while; see the timeline.` : late?.text;
    return { tone: "fine", word: "Done", text: `Finished ${steps} in ${took}`, advice: remark ?? "No process was lost, and none was seen to lag." };
  }
  const doing = { starting: "Starting its processes", loading: "Loading the input", writing: "Writing part files", finishing: "Writing the result" };
  return { tone: "fine", word: "Running", text: doing[status.phase] ?? "Stepping, with nothing slow or stuck" };
}

// People first want to know why a job has stopped, and the winner of a finished sweep.
function leadingFinding({ state, trials, findings }) {
  return state === "running" || state === "failed" || (state === "done" && !trials) ? findings[0] : undefined;
}

function verdict(status, past) {
  const worst = leadingFinding(status);
  const lead = worst ? { ...worst, tone: worst.severity, word: worst.severity, shows: worst } : calmVerdict(status, past);
  const others = [...status.findings, ...(status.state === "failed" ? [] : [...status.incidents].reverse())].filter((each) => each !== lead.shows);
  const shown = others.slice(0, 3);
  return html(`section.verdict.${lead.tone}`, { role: "status" },
    html("div.word", lead.word), html("h2", sentence(lead.text)), lead.advice && html("p", sentence(lead.advice)),
    resumption(status) && html("p.soft", resumption(status)),
    failedTrials(status),
    shown.map((each) => html(`p.also.${each.severity}`, html("span.word", each.severity), sentence(each.text),
      each.advice && html("span.soft", ` ${sentence(each.advice)}`))),
    others.length > shown.length && html("p.also.soft", `${count(others.length - shown.length)} more under “What happened”.`));
}

function tiles(status, past) {
  const tile = (title, value, ...below) => html("div.tile", note(title), html("b", value), below);
  const isRunning = status.state === "running";
  // The pace before a standstill promises nothing.
  const isStuck = status.findings.some(({ severity }) => severity === "stuck");
  const rate = isRunning ? !isStuck && status.steps_per_second : status.seconds.steps > 0 && status.committed_step / status.seconds.steps;
  const commit = status.last_commit;
  const memory = most([0, ...past.course.map((moment) => moment[2])]);
  return html("div.tiles",
    status.phase === "loading"
      ? tile("Loaded", `${count(status.answered)} of ${count(status.partitions)}`, note("partitions"))
      : tile("Step", count(status.committed_step), note(status.step_limit ? `of ${count(status.step_limit)}` : "committed"),
        isRunning && status.fraction_done > 0 && bar([["compute", status.fraction_done]])),
    tile("Time", duration(status.seconds.elapsed), note(isRunning
      ? (status.seconds_left >= 1 && !isStuck ? `about ${duration(status.seconds_left)} left` : "so far")
      : `${duration(status.seconds.load)} of it loading`)),
    tile("Steps a second", rate > 0 ? number(+rate.toPrecision(3)) : "–", rate > 0 && note(`${duration(1 / rate)} each`)),
    tile("Workers", count(status.workers.length), note(counted(status.partitions, "partition"))),
    tile("Lost", counted(status.workers_lost, "worker"), note(counted(status.failovers, "failover"))),
    tile("Memory", memory > 0 ? size(memory) : "–",
      note(status.spilled_bytes > 0 ? `${size(status.spilled_bytes)} spilled` : "a worker's peak")),
    isRunning && commit && tile("Last commit", size(commit.bytes), note(`took ${duration(commit.seconds)}`)));
}
