"""The page in a real Chromium."""

import csv
import getpass
import itertools
import re
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from reducelab.layout import ROOT
from reducelab.report.charts import COLOURS, MOST_LINES
from reducelab.report.page import write_report
from report.lab import CONFIG, everything, searched, with_libraries

PUBLISHED = ROOT / "reports" / "published" / "index.html"
PHONE, DESKTOP = (375, 740), (1280, 800)
AWKWARD = "</script><b id=made>$\\frac{$ \"'&amp; 和"


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome")
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.skip("There is no Chromium: install it, or run `playwright install chromium`.")
        chromium = playwright.chromium.launch(executable_path=path)
        # One tab serves every test, since a new one takes a second or two.
        yield chromium.new_page(offline=True)


def rendered(lab, folder):
    write_report(lab.write(folder), folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    return rendered(everything(), tmp_path_factory.mktemp("report"))


@pytest.fixture(params=["made up", "published"])
def report(request):
    if request.param == "published" and not PUBLISHED.exists():
        pytest.skip("Nothing is published yet.")
    return PUBLISHED if request.param == "published" else request.getfixturevalue("made_up")


@contextmanager
def opened(tab, path, size=DESKTOP):
    """A page that must neither complain nor ask for anything but itself."""
    tab.goto("about:blank")
    tab.set_viewport_size({"width": size[0], "height": size[1]})
    requests, complaints = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(str(error)),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    try:
        tab.goto(path.as_uri())
        yield tab
    finally:
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
    assert complaints == []


@pytest.fixture
def page(tab, made_up):
    with opened(tab, made_up) as page:
        yield page


def overflow(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def test_a_phone_shows_the_advice_first_and_never_scrolls_sideways(tab, report):
    with opened(tab, report, PHONE) as page:
        pick = page.locator("#advice .pick").first
        expect(pick).to_be_in_viewport(ratio=1)
        expect(pick).to_contain_text(re.compile(r"reducelab\.sum\(x\).*the time of.*ULP", re.S))
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("[...document.images].every(image => image.alt)")
        dead = """[...document.links].map(link => link.getAttribute('href'))
            .filter(href => !document.getElementById(href.slice(1)))"""
        assert page.evaluate(dead) == []
        assert "deterministic " not in page.inner_text("main").replace("torch_deterministic", "")
        assert overflow(page) == 0
        page.select_option("#picker [name=op]", "dot")
        assert overflow(page) == 0


def test_the_page_is_small_and_names_no_host_user_or_folder(tab, report):
    assert report.stat().st_size < 10_000_000
    with opened(tab, report) as page:
        text = re.sub(r'data-gzip="[^"]*"', "", report.read_text()) + page.evaluate(
            """Promise.all([...document.querySelectorAll('[data-gzip]')].map(button => {
                const bytes = Uint8Array.from(atob(button.dataset.gzip), c => c.charCodeAt(0));
                const gzip = new DecompressionStream('gzip');
                return new Response(new Blob([bytes]).stream().pipeThrough(gzip)).text();
            })).then(texts => texts.join())"""
        )
    assert not re.findall(r"/(?:home|Users|root|tmp|work|mnt|scratch)/\S*", text)
    assert str(ROOT) not in text and f"{getpass.getuser()}@" not in text
    if len(host := socket.gethostname()) > 7:  # a short name may be an ordinary word
        assert host not in text


def test_a_searchs_settings_sort_by_value_and_fit_a_phone(tab, tmp_path):
    with opened(tab, rendered(searched(with_libraries()), tmp_path), PHONE) as page:
        expect(page.locator("#tuning .pick").first).to_contain_text("BLOCK=256 UNROLL=4")
        assert overflow(page) == 0
        page.locator("#tuning th button").first.click()
        blocks = page.locator("#tuning td:first-child").all_inner_texts()
        assert blocks == ["32", "64", "128", "256", "512", "1024", "2048"]


def test_the_picker_shows_one_panel_and_offers_only_what_exists(page):
    heading = page.locator(".panel:visible h3")
    expect(heading).to_contain_text("Sum in float32 on GPU via CUDA")
    page.select_option("#picker [name=dtype]", "float64")
    page.select_option("#picker [name=device]", "GPU via OpenCL")
    expect(heading).to_contain_text("Sum in float64 on GPU via OpenCL")
    page.select_option("#picker [name=op]", "dot")
    expect(heading).to_contain_text("Dot in float32 on GPU via OpenCL")
    expect(page.locator("#picker [name=dtype] option")).to_have_text(["float32"])
    expect(page.locator(".panel:visible").get_by_role("button", name="GB/s")).to_be_visible()


def test_a_table_sorts_by_value_both_ways(page):
    table = page.locator(".panel:visible table").first
    ascending = ["tuned", "cub", "exact", "cub_reproducible", "atomic"]
    table.get_by_role("button", name="GB/s").click()
    expect(table.locator("td:first-child")).to_have_text(ascending[::-1])
    table.get_by_role("button", name="GB/s").click()
    expect(table.locator("td:first-child")).to_have_text(ascending)


def test_a_table_filters_by_every_word(page):
    page.click("#claims summary")
    page.fill("#claims input", "EXACT rounded opencl")
    expect(page.locator("#claims tbody tr:visible")).to_have_count(2)


def test_the_data_and_the_config_download(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="timings.csv").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    stored = everything().rows["timings"]
    assert [float(row["median_us"]) for row in rows] == [row["median_us"] for row in stored]
    with page.expect_download() as download:
        page.get_by_role("button", name="sweep.yaml").click()
    assert download.value.suggested_filename == "sweep.yaml"
    assert Path(download.value.path()).read_text() == CONFIG


def test_the_rows_can_be_browsed(page):
    page.click("#rows summary")
    page.fill("#rows input", "variant=cub float32")
    expect(page.locator("#rows tbody tr")).to_have_count(3)
    page.locator("#rows").get_by_role("button", name="median_us").click(click_count=2)
    expect(page.locator("#rows tbody tr").first).to_contain_text("dot")


def test_a_link_unfolds_a_shared_source(page):
    page.locator("#sources summary").first.click()
    page.get_by_role("link", name="types.cuh").first.click()
    expect(page.get_by_text("#define SHARED 1")).to_be_in_viewport()


def test_users_text_stays_text_and_their_folders_stay_home(tab, tmp_path):
    lab = with_libraries()
    lab.device("mine", device_name=AWKWARD, config=f"# {AWKWARD}\ndata: [/home/ann/x.npy]\n")
    lab.describe(AWKWARD, about=AWKWARD, family=AWKWARD, sources={AWKWARD: AWKWARD})
    for n, (name, us) in itertools.product((2**16, 2**20), {AWKWARD: 1, "cub": 2}.items()):
        lab.time(name, us, n=n, dataset="/home/ann/x.npy")
    lab.add("timings", AWKWARD, status="compile-error", reason=AWKWARD + "y" * 500, n=1)
    lab.device("lost", status="unusable", reason=AWKWARD)
    with opened(tab, rendered(lab, tmp_path), PHONE) as page:
        assert overflow(page) == 0
        for where in (".alarm", ".who", ".chart ul", "#gaps", "#sources pre", "#rows tbody"):
            expect(page.locator(where).first).to_contain_text(AWKWARD)
        expect(page.locator("#made")).to_have_count(0)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert "/home/ann" not in page.content()


# Machado, Oliveira and Fernandes's matrices for the three dichromacies, on linear RGB.
DICHROMACIES = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision", DICHROMACIES)
def test_the_lines_colours_stay_apart_under_colour_blindness(vision):
    linear = (np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS]) / 255) ** 2.2
    seen = np.clip(linear @ np.transpose(DICHROMACIES[vision]), 0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(seen, 2)) > 0.12


def test_colour_is_never_the_only_sign(page):
    shapes = "[...document.querySelectorAll('.markers g path:last-child')].map(p => p.outerHTML)"
    assert len(set(page.evaluate(shapes))) == MOST_LINES
    assert all(page.locator("td.good, td.bad, td.mixed").all_text_contents())
