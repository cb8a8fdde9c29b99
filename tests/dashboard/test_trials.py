"""The page of a sweep."""

import pytest
from harness import data
from harness.made_up_logs import write_sweep
from harness.sandbox import JOB
from harness.waiting import until
from harness.web import Ui, fetch
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By


def open_made_up_sweep(box, browser, trials):
    box.start(["allreduce", "--steps", 3]).exits(0)
    write_sweep(box.job_folder(), trials)
    ui = Ui(box, JOB)
    browser.open(ui.url)
    return ui


def listed(browser):
    return browser.texts(".trials tbody .key")


@pytest.mark.parametrize("count", [8, 200, 1000])
def test_each_trial_has_a_row_and_a_curve_on_every_chart(box, browser, count):
    ui = open_made_up_sweep(box, browser, count)
    trials = box.status()["trials"]
    best = min((each for each in trials if each["state"] == "done"), key=lambda each: each["score"])
    assert best["trial"] in browser.texts(".verdict h2")[0]
    assert listed(browser)[0] == best["trial"] and len(listed(browser)) == count
    assert "trial-007" in browser.verdict() and "<b id=made>" in browser.verdict()
    assert not browser.texts("#made")
    assert browser.texts(".metric h3") == ["validation_logloss", "objective"]
    assert len(browser.texts(".metric .curve")) == 2 * count
    assert len(fetch(ui.address("/report.html", job=JOB))[1]) < 3 << 19
    # Trial 9 has diverged, and does not set the scale.
    ticks = browser.texts(".metric.whole svg text[text-anchor=end]")
    assert len(ticks) > 1 and all(0.2 < float(tick) < 1.5 for tick in ticks)


def test_the_report_of_a_real_sweep(box, table, browser):
    sweep = [*data.apps_on(table)["logreg"], "--sweep", "l2=1e-3,1,100", "--folds", 2]
    browser.open(box.start(sweep).exits(0).output / "report.html")
    assert "The best is l2=0.001 with a mean validation_logloss" in browser.verdict()
    assert browser.texts(".trials td:first-child") == list("112233")
    assert len(browser.texts(".metric.whole .curve")) == 6
    assert len(browser.texts(".option circle")) == 3


def test_trials_are_sorted_chosen_and_named_under_the_pointer(box, browser):
    open_made_up_sweep(box, browser, 40)

    def find(selector):
        return browser.driver.find_element(By.CSS_SELECTOR, selector)

    def coloured():
        return len(browser.texts(".metric.whole g[class^=hue]"))

    assert coloured() == 5
    browser.driver.find_element(By.XPATH, "//button[.='--learning-rate']").click()
    rates = [float(text) for text in browser.texts(".trials td:nth-child(4)")]
    assert rates == sorted(rates) and len(set(rates)) > 30
    find(".trials tbody tr").click()
    until(lambda: coloured() == 1, "the chosen trial alone to have a colour")
    ActionChains(browser.driver).move_to_element(find(".metric.whole .plot")).perform()
    name, options, value = browser.texts("#tip div")
    assert name.startswith("trial-0") and "depth=" in options and " at step " in value
    assert find(".metric:not(.whole) .focus").get_attribute("d")
