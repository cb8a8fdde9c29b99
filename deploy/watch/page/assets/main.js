// The page of one job, or the list of all. A report holds its data; otherwise the server is asked.

const POLL_MILLISECONDS = 1000;
const HIDDEN_POLL_MILLISECONDS = 15000;
const OVERDUE_MILLISECONDS = 3000;
const main = document.querySelector("main");
const query = new URLSearchParams(location.search);
const address = (path, job) => `${path}?${new URLSearchParams({ token: query.get("token"), ...(job && { job }) })}`;

// What the server has last said, and how to show it.
let heard = null;
// Why that may be out of date, if it may.
let trouble = null;

const troubleNotice = () => trouble && html("section.verdict.idle", { role: "alert" }, html("h2", sentence(trouble)),
  heard && html("p", `What follows is out of date. It is the last that was heard, on ${date(heard.time)}.`));

// Fills the page's places in order.
function show(places) {
  const focus = document.activeElement;
  main.classList.toggle("stale", Boolean(trouble));
  updateChildren(main, [[troubleNotice()], ...places].map(([content, isHalf], index) =>
    html(isHalf ? "div.half" : "div", { "data-key": index }, content)));
  // A row that has moved has lost it.
  if (focus !== document.activeElement && focus.isConnected) focus.focus({ preventScroll: true });
}

const pair = (left, right) => [[left, left && right], [right, left && right]];

function showJob(data, links) {
  const { status, past } = data;
  const again = () => showJob(data, links);
  document.title = `${status.job}: ${trouble ? "out of date" : leadingFinding(status)?.severity ?? status.state} · bsp-run`;
  show([
    [heading(status, links)],
    [verdict(status, past)],
    [tiles(status, past)],
    [trialsCard(status, past, again)],
    [timelineCard(status, past, again)],
    [metricsCard(status, past, again)],
    [eventsCard(past)],
    [appCard(past)],
    ...pair(partitionsCard(status), timeCard(status)),
    ...pair(commitsCard(past), memoryCard(past)),
    [workersCard(status)],
    [resultCard(status)],
    [optionsCard(status)],
  ]);
}

function showJobs({ jobs }) {
  const remark = ({ finding, cause }) =>
    (finding ? html(`span.toned.${finding.severity}`, sentence(finding.text)) : cause && html("span.soft", sentence(cause)));
  const newestFirst = (a, b) => (b.state === "running") - (a.state === "running") || b.started_at - a.started_at;
  const list = table([
    ["Job", "", ({ job }) => html("a", { href: address("/", job) }, job)],
    ["App", "", ({ app }) => app],
    ["State", "", ({ state }) => statePill(state)],
    ["Step", ".number.step", ({ step }) => count(step)],
    ["Time", ".number", ({ elapsed_seconds: seconds }) => (seconds > 0 ? duration(seconds) : "")],
    ["Started", ".soft", ({ started_at: time }) => (time > 0 ? date(time) : "")],
    ["Output", ".path.soft", ({ output }) => output],
    ["", ".wide", remark],
  ], jobs.sort(newestFirst), ({ job }) => ({ "data-key": job }));
  list.classList.add("jobs");
  show([[html("header.row", html("h1", "bsp-run"), html("span.soft", "your jobs of the last week"))],
    [html("div.card", jobs.length ? list : html("p.soft", "There are none yet. A job appears here as soon as it starts."))]]);
}

function showHeard() {
  if (!heard) return show([]);
  const [job, data] = [query.get("job"), JSON.parse(heard.text)];
  return job ? showJob(data, { home: address("/"), report: address("/report.html", job) }) : showJobs(data);
}

function showTrouble(text) {
  if (text === trouble) return;
  trouble = text;
  showHeard();
}

async function refresh() {
  // A server that is suspended takes the request, and never answers.
  const overdue = setTimeout(showTrouble, OVERDUE_MILLISECONDS, "The server has not answered for some seconds. It may be busy or suspended.");
  const response = await fetch(query.get("job") ? address("/api/job", query.get("job")) : address("/api/jobs")).catch(() => null);
  const text = await response?.text().catch(() => null);
  clearTimeout(overdue);
  if (!text) return showTrouble("The server does not answer. Run bsp-run ui again, and open the address that it prints.");
  if (!response.ok) return showTrouble(text);
  const isNews = trouble || text !== heard?.text;
  [heard, trouble] = [{ text, time: Date.now() / 1000 }, null];
  if (isNews) showHeard();
}

// A hidden tab still shows its title.
async function poll() {
  if (!document.hidden || !heard || Date.now() - 1000 * heard.time > HIDDEN_POLL_MILLISECONDS) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

const report = JSON.parse(document.getElementById("data").textContent);
if (report) showJob(report, {});
else poll();
