// The page of one job, or the list of all. A report holds its data; otherwise the server is asked.

const POLL_MILLISECONDS = 1000;
const main = document.querySelector("main");
const query = new URLSearchParams(location.search);
const address = (path, job) => `${path}?${new URLSearchParams({ token: query.get("token"), ...(job && { job }) })}`;

// Some place was left alone, so even the same data must be shown again.
let isBehind = false;

// Fills the page's places in order. One whose text is selected, or whose chart is being dragged on,
// is left alone, and lists keep their scrolling.
function show(places) {
  isBehind = false;
  const selection = getSelection();
  places.forEach(([content, isHalf], index) => {
    const place = main.children[index] ?? main.appendChild(html("div"));
    if ((!selection.isCollapsed && selection.containsNode(place, true)) || place.querySelector(".dragging")) {
      isBehind = true;
      return;
    }
    const scrolled = [...place.querySelectorAll(".scroll")].map((list) => [list.scrollLeft, list.scrollTop]);
    place.className = isHalf ? "half" : "";
    place.replaceChildren(...(content ? [content] : []));
    place.querySelectorAll(".scroll").forEach((list, nth) => list.scrollTo(...(scrolled[nth] ?? [0, 0])));
  });
}

const pair = (left, right) => [[left, left && right], [right, left && right]];

function showJob(data, links) {
  const { status, past } = data;
  const again = () => showJob(data, links);
  document.title = `${status.job}: ${status.findings[0]?.severity ?? status.state} · bsp-run`;
  show([
    [null],
    [heading(status, links)],
    [verdict(status, past)],
    [tiles(status, past)],
    [trialsCard(status, past, again)],
    [timelineCard(status, past, again)],
    [metricsCard(past, again)],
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
  const remark = ({ finding }) => finding && html(`span.toned.${finding.severity}`, sentence(finding.text));
  const newestFirst = (a, b) => (b.state === "running") - (a.state === "running") || b.started_at - a.started_at;
  const list = table([
    ["Job", "", ({ job }) => html("a", { href: address("/", job) }, job)],
    ["App", "", ({ app }) => app],
    ["State", "", ({ state }) => statePill(state)],
    ["Step", ".number", ({ step }) => count(step)],
    ["Time", ".number", ({ elapsed_seconds: seconds }) => (seconds > 0 ? duration(seconds) : "")],
    ["Started", ".soft", ({ started_at: time }) => (time > 0 ? date(time) : "")],
    ["", ".wide", remark],
  ], jobs.sort(newestFirst));
  list.style.maxHeight = "none";
  show([[null], [html("header.row", html("h1", "bsp-run"), html("span.soft", "your jobs of the last week"))],
    [html("div.card", jobs.length ? list : html("p.soft", "There are none yet. A job appears here as soon as it starts."))]]);
}

function showTrouble(text) {
  show([[html("section.verdict.idle", { role: "alert" }, html("h2", sentence(text)),
    main.children.length > 1 && html("p", "What follows is the last that was heard."))]]);
}

async function poll(job, shown) {
  let text = shown;
  if (!document.hidden || !shown) {
    const response = await fetch(job ? address("/api/job", job) : address("/api/jobs")).catch(() => null);
    text = await response?.text().catch(() => null);
    if (!text) showTrouble("The server does not answer. Run bsp-run ui again, and open the address that it prints.");
    else if (!response.ok) showTrouble(text);
    else if (text !== shown && job) showJob(JSON.parse(text), { home: address("/"), report: address("/report.html", job) });
    else if (text !== shown) showJobs(JSON.parse(text));
  }
  setTimeout(poll, POLL_MILLISECONDS, job, isBehind ? null : text);
}

const report = JSON.parse(document.getElementById("data").textContent);
if (report) showJob(report, {});
else poll(query.get("job"));
