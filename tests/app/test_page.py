"""The page, in headless Chromium against real servers."""

import csv
import io
import json
import os
import re
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from forecasting.readings import write_csv
from forecasting.simulated import GAUGES, simulated_readings
from model_store.store import Store
from tests.conftest import require
from tests.models import HORIZON, SERIES, WINDOW, copy_version, csv_of, frame_of, readings_of, stamps, train_tiny, waves
from tests.processes import Server, clean_environment, eventually

AWKWARD = ("<img src=x onerror=alert(1)>", "=1+1", 'a,"b"', "__proto__")
MANY = tuple(f"road {number}" for number in range(862))
KEY = "sésame-4711"
QUANTILES = "0.1,0.25,0.75,0.9"
WAVES = csv_of(waves(WINDOW))

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture(scope="module")
def site_store(tmp_path_factory, zoo):
    path = tmp_path_factory.mktemp("page")
    store = Store(str(path))
    train_tiny(store, "ridge", simulated_readings(600), name="demo", demo=True)
    train_tiny(store, "naive", readings_of(noise(300, AWKWARD), AWKWARD), name="odd")
    train_tiny(store, "naive", readings_of(noise(120, MANY), MANY, timed=False), name="wide")
    for architecture in ("dsanet", "ridge", "naive"):
        copy_version(zoo, architecture, store, "waves")
    store.promote("waves", 1)
    store.promote("waves", 2, "canary")
    (path / "waves/3/model.onnx").write_bytes(b"spoilt")
    return path


@pytest.fixture(scope="module")
def site(site_store):
    with Server(site_store) as running:
        yield running


@contextmanager
def visiting(browser, server):
    """A page that must throw nothing, break no policy and ask no other host."""
    context = browser.new_context(base_url=server.url)
    page = context.new_page()
    faults, requested = [], []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: requested.append(request.url))
    try:
        yield page
    finally:
        context.close()
    assert faults == []
    assert requested
    assert [url for url in requested if not url.startswith(f"{server.url}/")] == []


@pytest.fixture
def page(browser, site):
    with visiting(browser, site) as opened:
        yield opened


def noise(rows, series):
    return np.random.default_rng(0).normal(10, 1, (rows, len(series))).round(3)


def button(page, name):
    return page.get_by_role("button", name=name)


def drop(page, text, name="readings.csv"):
    files = page.evaluate_handle(
        """([text, name]) => {
            const files = new DataTransfer();
            files.items.add(new File([text], name));
            return files;
        }""",
        [text, name],
    )
    page.locator(".facts").dispatch_event("drop", {"dataTransfer": files})


def answer_to(server, path, text, **parameters):
    return server.http.post(path, content=text, headers={"Content-Type": "text/csv"}, params=parameters).json()


def shown(value):
    return f"{value:.4g}"


def table_of(page, name):
    rows = page.get_by_role("region", name=name).locator("tbody tr")
    expect(rows.first).to_be_visible()
    cells = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
    return {first: rest for first, *rest in cells}


def downloaded(page):
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    return download.value.path().read_text("utf-8-sig")


def run_curl(page, folder, **variables):
    require("curl")
    line = page.locator("pre").text_content()
    environment = clean_environment(no_proxy="127.0.0.1", **variables)
    return json.loads(subprocess.run(["sh", "-c", line], cwd=folder, env=environment, capture_output=True).stdout)


def test_the_sample_is_forecast_in_one_click(page, site, tmp_path):
    page.goto("/")
    button(page, "Try the sample").click()
    answer = answer_to(site, "/forecast/demo", site.get("/models/demo/sample").text, quantiles=QUANTILES)
    point, low, high = (
        shown(rows[0][0]) for rows in (answer["forecast"], *map(answer["quantiles"].get, ("0.1", "0.9")))
    )
    expect(page.locator("figcaption")).to_have_text(GAUGES[:4])
    expect(page.locator(".readout").first).to_have_text(
        f"2026-06-29 00:00 UTC · forecast {point} · 80%: {low} to {high}"
    )
    expect(page.get_by_text("There are no relations to show")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert run_curl(page, tmp_path) == answer

    page.get_by_label("Model").select_option("waves")
    expect(page.get_by_text("rows of the series north, south, east")).to_be_visible()
    expect(button(page, "Try the sample")).to_have_count(0)


def test_a_dropped_file_is_drawn_to_scale_and_explained(page, site, tmp_path):
    name = "it's $(touch made) `now`.csv"
    (tmp_path / name).write_text(WAVES)
    page.goto("/#model=waves")
    drop(page, WAVES, name)
    answer = answer_to(site, "/forecast/waves", WAVES, quantiles=QUANTILES)

    south = page.get_by_role("img", name="forecast of south")
    history, forecast, band = (
        np.array(re.findall(r",([\d.]+)", south.locator(kind).get_attribute("d")), float)
        for kind in (".line.history", ".line.model", ".band.outer")
    )
    value_at = np.poly1d(np.polyfit(history, waves(WINDOW)[-len(history) :, 1], 1))
    drawn = value_at([forecast[1:], band[1 : HORIZON + 1], band[:HORIZON:-1][1:]])
    expected = np.array([answer["forecast"], answer["quantiles"]["0.1"], answer["quantiles"]["0.9"]])[..., 1]
    assert value_at.coefficients[0] < 0
    np.testing.assert_allclose(drawn, expected, atol=0.05)

    heat = table_of(page, "What each series leaned on")
    for series, leans in answer_to(site, "/explain/waves", WAVES)["leaned_on"].items():
        weights = {lean["series"]: f"{100 * lean['weight']:.0f}" for lean in leans}
        assert heat[series] == [weights.get(other, "") for other in SERIES]
    assert run_curl(page, tmp_path) == answer
    assert not (tmp_path / "made").exists()


def test_names_stay_text_on_the_page_and_in_the_download(page, site):
    values = noise(WINDOW, AWKWARD)
    values[-3:-1, 0] = values[:, 2] = np.nan
    text = csv_of(values, AWKWARD)
    page.goto("/#model=odd")
    drop(page, text)
    expect(page.locator("figcaption")).to_have_text(AWKWARD)
    expect(page.get_by_label("Notes")).to_contain_text(f"Filled 2 missing readings: 2 in {AWKWARD[0]}.")
    expect(page.get_by_label("Notes")).to_contain_text(f"no forecast: {AWKWARD[2]}.")
    expect(page.locator("figure").nth(2)).to_contain_text("No readings, and so no forecast.")

    answer = answer_to(site, "/forecast/odd", text, quantiles=QUANTILES)
    header, *rows = downloaded(page).splitlines(keepends=True)
    bounds = [f"{name} q{level}" for level in answer["quantiles"] for name in AWKWARD]
    assert header == write_csv(["timestamp", *AWKWARD, *bounds], [])
    assert ",'=1+1," in header
    times, *columns = zip(*csv.reader(rows), strict=True)
    assert list(times) == answer["timestamps"]
    numbers = [[float(cell) if cell else None for cell in column] for column in columns]
    assert numbers == np.hstack([answer["forecast"], *answer["quantiles"].values()]).T.tolist()
    expect(page.locator("main img")).to_have_count(0)


def test_an_error_is_put_in_words_and_its_option_can_be_set(page, site):
    page.goto("/#model=waves")
    drop(page, csv_of(waves(WINDOW)).replace("\n2026-01-01T03:00:00Z", "\nsoon"))
    expect(page.get_by_role("alert")).to_have_text(re.compile("No forecast from readings.csv. .*'soon'"))
    rows = waves(WINDOW).tolist()
    dated = [[f"{hour // 24 + 1:02}.02.2026 {hour % 24:02}:00", *row] for hour, row in enumerate(rows)]
    page.get_by_text("Reading options").click()
    page.get_by_label("Date format", exact=True).fill("%Y/%m")
    button(page, "Apply").click()
    drop(page, write_csv(["time", *SERIES], dated))
    expect(page.get_by_role("alert")).to_contain_text("Set “Date format” to “%d")
    page.get_by_label("Date format", exact=True).fill("%d.%m.%Y %H:%M")
    page.keyboard.press("Enter")
    expect(page.locator(".readout").first).to_contain_text("2026-02-02 08:00")
    expect(page.locator("pre")).to_contain_text("date_format=%25d.%25m.%25Y+%25H%3A%25M")

    page.route("**/forecast/waves?*", lambda route: route.abort(), times=1)
    drop(page, write_csv(["time", *SERIES], dated))
    expect(page.get_by_role("alert")).to_contain_text("The server could not be reached.")
    button(page, "Try again").click()
    expect(page.locator("figcaption")).to_have_text(SERIES)


def test_a_file_corrected_on_disk_is_asked_for_again(page, tmp_path):
    file = tmp_path / "readings.csv"

    def choose(label):
        with page.expect_file_chooser() as chooser:
            button(page, label).click()
        chooser.value.set_files(file)

    file.write_text("north,south,east\n")
    os.utime(file, (1e9, 1e9))
    page.goto("/#model=waves")
    choose("Choose a file")
    expect(page.get_by_role("alert")).to_contain_text("No forecast from readings.csv")
    expect(button(page, "Try again")).to_have_count(0)
    file.write_text(WAVES)
    page.get_by_label("Version", exact=True).select_option("2")
    expect(page.get_by_role("alert")).to_contain_text("The file has changed or moved since you chose it")
    choose("Choose the file again")
    expect(page.locator("figcaption")).to_have_text(SERIES)


def test_a_file_dropped_on_another_view_is_forecast(page):
    page.goto("/#model=waves&version=2&view=backtest")
    drop(page, WAVES)
    expect(page.locator("figcaption")).to_have_text(SERIES)
    expect(page.locator("pre")).to_contain_text("version=2")


def test_versions_aliases_and_the_backtest(page, site):
    eventually(lambda: "error" in site.get("/models").json()["models"][2]["versions"][2])
    page.goto("/#model=waves&view=models")
    versions = table_of(page, "Versions of waves")
    assert versions["version 1 default"][0] == "dsanet"
    assert versions["version 2 canary"][0] == "ridge"
    assert "is damaged" in versions["version 3"][0]

    page.get_by_role("link", name="version 2").click()
    expect(page.get_by_label("Version", exact=True)).to_have_value("2")
    page.get_by_role("link", name="Backtest").click()
    backtest = site.get("/models/waves", params={"version": 2}).json()["backtest"]
    stored = [score for score in ("rse", "mae", "mase", "wape", "sql", "corr") if backtest["model"].get(score)]
    means = [shown(np.mean(backtest["naive"][score])) if backtest["naive"].get(score) else "–" for score in stored]  # noqa: RUF001
    assert table_of(page, "Backtest scores")["naive"] == means
    page.get_by_label("Score", exact=True).select_option("mae")
    first = site.get("/models/waves").json()["backtest"]["model"]["mae"][0]
    expect(page.locator(".readout")).to_contain_text(
        f"Step 1 · version 2: {shown(backtest['model']['mae'][0])} · version 1: {shown(first)} ·"
    )
    expect(page.locator(".chart .line")).to_have_count(5)
    page.get_by_role("checkbox", name="version 1").uncheck()
    expect(page.locator(".chart .line")).to_have_count(4)

    page.get_by_label("Version", exact=True).select_option("3")
    expect(page.get_by_role("alert")).to_contain_text("Version 3 of 'waves' is damaged")
    page.go_back()
    assert table_of(page, "Backtest scores")["naive"] == means
    page.get_by_label("Version", exact=True).select_option("1")
    expect(page.get_by_text("By mean MAE, version 1 is")).to_be_visible()
    expect(page.get_by_role("heading", name="MAE by step ahead")).to_be_visible()


def test_only_stored_scores_are_offered_and_a_far_baseline_does_not_stretch_the_axis(page):
    def with_scores(route):
        manifest = route.fetch().json()
        for method, scores in manifest["backtest"].items():
            mase = [100 if method == "naive" else 1] * HORIZON if manifest["version"] == 2 else None
            scores |= {"mase": mase, "wape": None, "sql": None}
        route.fulfill(json=manifest)

    page.route("**/models/waves?*", with_scores)
    page.goto("/#model=waves&version=2&view=backtest")
    menu = page.get_by_label("Score", exact=True)
    expect(menu.locator("option")).to_have_text([re.compile(f"^{name}:") for name in ("RSE", "MAE", "MASE", "CORR")])
    menu.select_option("mase")
    expect(page.locator(".readout")).to_contain_text("naive: 100")
    expect(page.locator(".chart text[text-anchor=end]").last).to_have_text("1.0")
    page.get_by_label("Version", exact=True).select_option("1")
    expect(page.get_by_text("Version 1 has no MASE, so RSE is shown.")).to_be_visible()
    page.go_back()
    expect(menu).to_have_value("mase")


def test_no_word_or_number_is_cut_at_320_pixels(page):
    page.set_viewport_size({"width": 320, "height": 700})
    for view in ("models", "backtest"):
        page.goto(f"/#model=waves&view={view}")
        table_of(page, {"models": "Versions of waves", "backtest": "Backtest scores"}[view])
        cut = page.locator("nav a, td:not(.across)").evaluate_all(
            """elements => elements.filter(element => {
                const text = new Range();
                text.selectNodeContents(element);
                return text.getClientRects().length > 1 || text.getBoundingClientRect().right > 320;
            }).map(element => element.textContent)"""
        )
        assert cut == []


def test_live_accuracy_appears_once_a_stream_is_scored(page, site):
    page.goto("/#model=waves&view=live")
    expect(page.get_by_role("heading", name="Nothing scored since the server started")).to_be_visible()
    values = waves(WINDOW + HORIZON)
    for end in (WINDOW, WINDOW + HORIZON):
        body = {"window": values[:end].tolist(), "end": stamps(end)[-1]}
        site.forecast("waves", body | {"stream": "page"})
    errors = np.abs(answer_to(site, "/forecast/waves", csv_of(values[:WINDOW]))["forecast"] - values[WINDOW:])
    eventually(lambda: site.get("/models/waves/accuracy").json()["versions"][0]["scored"] == errors.size)
    button(page, "Refresh").click()
    expect(page.get_by_text(f"{errors.size} forecast values scored")).to_be_visible()
    assert float(page.locator("dd").first.text_content()) == pytest.approx(errors.mean(), 1e-3)
    by_series = table_of(page, "Live accuracy by series")
    assert [float(by_series[name][1]) for name in SERIES] == pytest.approx(errors.mean(0), 1e-3)

    body = {"window": [[-999, 50, 0]], "end": stamps(1, len(values))[0], "stream": "page", "append": True}
    [anomaly] = site.forecast("waves", body).json()["anomalies"]
    button(page, "Refresh").click()
    expect(page.get_by_text("Not scored: 1 wild reading")).to_be_visible()
    assert table_of(page, "Anomalies")[anomaly["series"]][:3] == ["page", "2026-01-02 12:00 UTC", "-999"]


def test_a_parquet_file_is_forecast_and_curl_sends_it_as_one(page):
    page.goto("/#model=waves")
    with page.expect_file_chooser() as chooser:
        button(page, "Choose a file").click()
    content = frame_of(waves(WINDOW)).to_parquet()
    chooser.value.set_files({"name": "readings.parquet", "mimeType": "", "buffer": content})
    expect(page.get_by_role("heading", name="Forecast from readings.parquet")).to_be_visible()
    expect(page.locator("pre")).to_contain_text("Content-Type: application/vnd.apache.parquet")


def test_the_keyboard_alone_is_enough(page, site):
    def tab_to(control):
        control.wait_for()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {control}")

    page.goto("/")
    tab_to(button(page, "Try the sample"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("checkbox", name=GAUGES[-1]))
    page.keyboard.press("Space")
    tab_to(page.get_by_role("img", name=GAUGES[-1]))
    page.keyboard.press("ArrowLeft")
    last = site.get("/models/demo/sample").text.split(",")[-1]
    expect(page.locator(".readout").last).to_have_text(f"2026-06-28 23:00 UTC · reading {shown(float(last))}")
    tab_to(page.get_by_role("link", name="Backtest"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("RSE by step ahead")).to_be_visible()


def test_862_series_without_times_fit_a_phone(page):
    values = noise(WINDOW, MANY)
    # A network this wide is too slow to train here, so only its explanation is made up.
    leans = {
        name: [{"series": MANY[(10 * place + rank) % 862], "weight": (10 - rank) / 100} for rank in range(10)]
        for place, name in enumerate(MANY)
    }
    page.route("**/explain/wide?*", lambda route: route.fulfill(json={"series": MANY, "leaned_on": leans}))
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto("/#model=wide")
    with page.expect_file_chooser() as chooser:
        button(page, "Choose a file").click()
    content = write_csv(MANY, values.tolist()).encode()
    chooser.value.set_files({"name": "roads.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_label("Find a series").fill("861")
    page.get_by_role("checkbox", name="road 861").check()
    expect(page.locator(".readout").last).to_contain_text(f"Step 1 · forecast {shown(values[-1, -1])} ·")
    for name in ("road 0", "road 861"):
        strongest = [f"{lean['series']}: {lean['weight']:.1%}" for lean in leans[name]]
        expect(page.get_by_role("list", name=f"{name} leaned on").get_by_role("listitem")).to_have_text(strongest)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert [row[0] for row in csv.reader(io.StringIO(downloaded(page)))] == ["step", "1", "2", "3", "4"]


def test_a_slow_reply_does_not_cover_a_newer_choice(page):
    held = []
    page.route("**/forecast/waves?*", lambda route: held.append(route), times=1)
    page.goto("/#model=waves")
    with page.expect_request("**/forecast/waves?*"):
        drop(page, WAVES, "slow.csv")
    with page.expect_event("requestfailed") as dropped:
        drop(page, WAVES, "quick.csv")
    expect(page.get_by_role("heading", name="Forecast from")).to_have_text("Forecast from quick.csv")
    assert dropped.value == held[0].request
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_key_is_asked_for_and_never_shown(browser, store, store_path, zoo, tmp_path):
    store_path.mkdir(exist_ok=True)
    (tmp_path / "readings.csv").write_text(WAVES)
    with Server(store_path, env={"FORECASTD_API_KEYS": KEY}) as server, visiting(browser, server) as page:
        page.goto("/")
        field = page.get_by_label("Key", exact=True)
        field.press("Escape")
        expect(page.get_by_role("alert")).to_contain_text("A key is required")
        button(page, "Try again").click()
        field.fill("wrong")
        field.press("Enter")
        expect(page.get_by_text("That key was not accepted.")).to_be_visible()
        field.fill(KEY)
        field.press("Enter")
        expect(page.get_by_text("No models yet")).to_be_visible()
        expect(page.locator("main code").last).to_have_text("forecastd demo")

        store.promote("m", copy_version(zoo, "ridge", store))
        eventually(lambda: server.get("/readyz").is_success)
        page.reload()
        drop(page, WAVES)
        assert run_curl(page, tmp_path, FORECASTD_API_KEYS=KEY)["series"] == list(SERIES)
        assert "4711" not in page.content() + page.url
