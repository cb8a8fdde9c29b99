"""The page can be read and used: while it changes, in any script, and on a phone."""

import pytest
from harness import data
from harness.cues import Cue, pause_before
from harness.made_up_logs import write_sweep
from harness.processes import freeze, thaw
from harness.sandbox import JOB
from harness.waiting import until
from harness.web import Ui
from selenium.webdriver.common.by import By

# The left edge of each piece of text, in the first element that has them all.
PLACES = """
const [selector, pieces] = arguments;
const element = [...document.querySelectorAll(selector)]
  .find((each) => pieces.every((piece) => each.textContent.includes(piece)));
const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
const nodes = [];
while (walker.nextNode()) nodes.push(walker.currentNode);
return pieces.map((piece) => {
  const node = nodes.findLast((each) => each.data.includes(piece));
  const range = new Range();
  range.setStart(node, node.data.lastIndexOf(piece));
  range.setEnd(node, node.data.lastIndexOf(piece) + piece.length);
  return range.getBoundingClientRect().left;
});
"""

# WCAG's ratio for each element's text, against all the backgrounds beneath it.
CONTRASTS = """
const paint = new OffscreenCanvas(1, 1).getContext("2d");
const luminance = (colours) => {
  for (paint.fillStyle of colours) paint.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((each) => each / 255)
    .map((each) => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const grounds = (each) =>
  (each ? [...grounds(each.parentElement), getComputedStyle(each).backgroundColor] : []);
return [...document.querySelectorAll(arguments[0])].map((each) => {
  const ratio = luminance(grounds(each)) / luminance([getComputedStyle(each).color]);
  return Math.max(ratio, 1 / ratio);
});
"""


def test_a_selection_and_the_focus_outlast_refreshes_and_stop_none(box, puppet, browser):
    cues = Cue("sleep", "update", milliseconds=20), pause_before(10), pause_before(20)
    job = box.start(puppet, *cues).await_pause(10)
    browser.open(Ui(box, JOB).url)
    link = browser.driver.find_element(By.LINK_TEXT, "Save as a report")
    browser.run("arguments[0].focus()", link)
    browser.run("getSelection().selectAllChildren(document.querySelector('.tile span'))")
    job.release()
    until(lambda: browser.texts(".tile b")[0] == "19", "step 19 on the page", 0.1)
    assert browser.run("return String(getSelection())") == "Step"
    browser.run("getSelection().selectAllChildren(document.querySelector('.verdict h2'))")
    job.ends_with_calm_bytes()
    browser.await_verdict("inished 30 steps")
    assert browser.driver.switch_to.active_element == link


def test_the_focus_stays_with_its_job_when_the_list_is_reordered(box, browser):
    box.start(["allreduce", "--steps", 3]).exits(0)
    browser.open(Ui(box).url)
    assert str(box.folder / "out") in browser.texts("td")
    browser.run("document.querySelector('tbody a').focus()")
    box.start(["allreduce", "--steps", 3], job="later", output="later").exits(0)
    until(lambda: browser.texts("tbody a") == ["later", JOB], "the later job", 0.1)
    assert browser.driver.switch_to.active_element.text == JOB


def test_the_page_is_out_of_date_while_its_server_is_suspended(box, puppet, browser):
    job = box.start(puppet, pause_before(10)).await_pause(10)
    ui = Ui(box, JOB)
    browser.open(ui.url)
    freeze(ui.command.pid)
    browser.await_verdict("has not answered", "out of date")
    assert browser.texts(".pill") == ["Last seen running"] and "out of date" in browser.driver.title
    job.ends_with_calm_bytes()
    thaw(ui.command.pid)
    until(lambda: browser.texts(".pill") == ["Done"], "the end on the page", 0.1)
    assert not browser.texts("[role=alert]")


def test_text_stays_in_its_place_whatever_its_direction(box, browser):
    (box.folder / "rows.csv").write_text("גיל הלקוח\n" + "71\n" * 22 + "93\n" * 22)
    browser.open(box.start(["stats", "--input", "rows.csv"]).exits(0).output / "report.html")
    places = browser.run(PLACES, "pre", ["הלקוח", "גיל", " 44 ", " 82 ", " 71 ", " 93"])
    assert places == sorted(places)

    (box.folder / "a\u202eb.csv").write_text("a,b\n" + "1,2\n" * 100 + "1,2,3\n")
    job = box.start(["stats", "--input", "a\u202eb.csv"], job="bad", output="bad").exits(2)
    browser.open(job.output / "report.html")
    assert "\u202e" not in browser.texts("main")[0] + job.stderr
    places = browser.run(PLACES, ".verdict h2", ["b.csv", "102"])
    assert places == sorted(places)


def test_folds_sort_by_their_numbers(box, table, browser):
    job = box.start([*data.apps_on(table)["logreg"], "--folds", 11]).exits(0)
    browser.open(job.output / "report.html")
    browser.driver.find_element(By.XPATH, "//button[.='--fold']").click()
    assert browser.texts(".trials td:nth-child(3)") == [f"{n}/11" for n in range(1, 12)]
    assert browser.driver.switch_to.active_element.text.startswith("--fold")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_coloured_text_has_enough_contrast(box, browser, scheme):
    job = box.start(["allreduce", "--steps", 3]).exits(0)
    with browser.preferring(scheme):
        browser.open(job.output / "report.html")
        browser.run(
            """for (const tone of ["running", "failed", "slow", "recovered", "idle"]) {
              const pill = document.querySelector(".pill");
              pill.after(Object.assign(pill.cloneNode(true), { className: `pill ${tone}` }));
            }"""
        )
        ratios = browser.run(CONTRASTS, ".pill, .verdict .word, .soft, a, button")
    assert len(ratios) > 7 and min(ratios) >= 4.5


def test_on_a_phone_no_row_is_blank_and_no_lane_has_lost_its_name(box, puppet, browser):
    def heights(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.offsetHeight)"
        return browser.run(script, selector)

    def overflows(selector):
        script = (
            "const e = document.querySelector(arguments[0]); return e.scrollWidth > e.clientWidth"
        )
        return browser.run(script, selector)

    job = box.start(puppet, Cue("throw", "compute", 20), job="failed", output="failed").exits(1)
    box.start(["allreduce", "--steps", 3]).exits(0)
    write_sweep(box.job_folder(), 10)
    ui = Ui(box)
    with browser.on_a_phone():
        browser.open(job.output / "report.html")
        names = browser.texts(".timeline text.name")[1:]
        workers = {str(each["pid"]) for each in job.events.named("joined")}
        assert names and {name.split()[-1] for name in names} <= workers
        assert not overflows("html")
        browser.open(ui.address(job=JOB))
        assert max(heights(".trials tbody tr")) < 40 and not overflows("html")
        browser.open(ui.url)
        assert "a string has snapped" in browser.texts(".jobs")[0] and not overflows(".jobs")
