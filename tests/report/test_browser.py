"""The page in a real Chromium."""

import base64
import csv
import getpass
import gzip
import itertools
import re
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from reducelab.layout import ROOT
from reducelab.report.drawing import COLOURS, MARKERS
from reducelab.report.figures import MOST_LINES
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
    return rendered(searched(everything(), op="scatter"), tmp_path_factory.mktemp("report"))


@pytest.fixture(params=["made up", "published"])
def report(request):
    if request.param == "published" and not PUBLISHED.exists():
        pytest.skip("Nothing is published yet.")
    return PUBLISHED if request.param == "published" else request.getfixturevalue("made_up")


@contextmanager
def opened(tab, path, size=DESKTOP, address=""):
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
        tab.goto(path.as_uri() + address)
        tab.wait_for_selector(".view.shown")  # once the longest tables are unpacked
        yield tab
    finally:
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
    assert {url for url in requests if not url.startswith(("data:", "blob:"))} == {path.as_uri()}
    assert complaints == []


@pytest.fixture
def page(tab, made_up):
    with opened(tab, made_up) as page:
        yield page


def go(page, address):
    page.evaluate("address => void (location.hash = address)", address)
    expect(page.locator(f"#{address}")).to_be_visible()


# Opens every view, unfolded, and names what is wrong with any.
TOUR = """async () => {
    const faults = [], links = [...document.links].map(link => link.hash.slice(1));
    const ids = [...document.querySelectorAll('[id]')].map(each => each.id);
    if (new Set(ids).size < ids.length) faults.push('two places share an address');
    faults.push(...new Set(links).difference(new Set(ids)));
    faults.push(...document.querySelectorAll('main :is(h2, h3, h4):not(:has(.address))'));
    for (const link of document.querySelectorAll('nav div a')) {
        link.click();
        const view = document.querySelector('.view.shown');
        view.querySelectorAll('details').forEach(each => each.open = true);
        if (document.documentElement.scrollWidth > innerWidth) faults.push(`${view.id} is wide`);
        for (const image of [...view.querySelectorAll('img')].filter(i => i.checkVisibility())) {
            await new Promise(done => setTimeout(done));
            await image.decode();
            if (!image.alt) faults.push(`an image in ${view.id} has no text`);
        }
    }
    return faults;
}"""


def test_a_phone_shows_the_advice_first_and_every_view_fits_it(tab, report):
    with opened(tab, report, PHONE) as page:
        expect(page.locator("#start .pick").first).to_be_in_viewport(ratio=1)
        advice = re.compile(r"reducelab\.sum\(x\).*the time of.*ULP", re.S)
        expect(page.locator("#advice + .cards .pick").first).to_contain_text(advice)
        prose = page.evaluate(
            "[...document.querySelectorAll('.view:not(#sources)')].map(v => v.textContent).join()"
        )
        assert not re.search(r"\bdeterministic |cannot matter", prose)
        page.mouse.wheel(0, 1000)
        page.click("nav button")
        page.get_by_role("link", name="Method", exact=True).click()
        expect(page.locator(".view:visible h2")).to_have_text("Method")
        assert page.evaluate(TOUR) == []


def test_the_page_is_small_and_names_no_host_user_or_folder(report):
    assert report.stat().st_size <= 4_000_000
    text = report.read_text()
    packed = re.compile(r'data-gzip="([^"]*)"')
    text = packed.sub(lambda each: gzip.decompress(base64.b64decode(each[1])).decode(), text)
    assert not re.findall(r"/(?:home|Users|root|tmp|work|mnt|scratch)/\S*", text)
    assert str(ROOT) not in text and f"{getpass.getuser()}@" not in text
    if len(host := socket.gethostname()) > 7:  # a short name may be an ordinary word
        assert host not in text


def test_a_searchs_settings_sort_by_value(page):
    expect(page.locator("#start .pick").first).to_contain_text("BLOCK=256 UNROLL=4")
    page.get_by_role("link", name="Every setting that was tried").click()
    expect(page.locator("#tuning figure img")).to_be_visible()
    page.click("#tuning summary")
    page.locator("#tuning th button").first.click()
    blocks = page.locator("#tuning td:first-child").all_inner_texts()
    assert blocks == ["32", "64", "128", "256", "512", "1024", "2048"]


def test_a_pick_has_an_address_keeps_the_place_and_back_undoes_it(page):
    go(page, "explore")
    heading = page.locator(".panel:visible h3")
    expect(heading).to_contain_text("Sum in float32 on GPU via CUDA")
    page.evaluate("scrollTo(0, 900)")
    page.select_option("#picker [name=dtype]", "float64")  # a panel too short to reach so far
    page.select_option("#picker [name=device]", "GPU via OpenCL")
    expect(heading).to_contain_text("Sum in float64 on GPU via OpenCL")
    assert page.url.endswith("#GPU-via-OpenCL-sum-float64") and page.evaluate("scrollY") == 900
    page.select_option("#picker [name=op]", "dot")
    expect(page.locator("#picker [name=dtype] option")).to_have_text(["float32"])
    page.reload()
    expect(heading).to_contain_text("Dot in float32 on GPU via OpenCL")
    assert page.evaluate("scrollY") == 900
    for before in (
        "float64 on GPU via OpenCL",
        "float64 on GPU via CUDA",
        "float32 on GPU via CUDA",
    ):
        page.go_back()
        expect(heading).to_contain_text(f"Sum in {before}")
        assert page.evaluate("scrollY") == 900
    expect(page.locator("#picker [name=dtype]")).to_have_value("float32")


def test_a_link_opens_a_heading_and_back_returns_from_a_kernels_source(tab, made_up):
    with opened(tab, made_up, PHONE, "#GPU-via-OpenCL-sum-float32-bits") as page:
        heading = page.locator("#GPU-via-OpenCL-sum-float32-bits")
        expect(heading).to_be_in_viewport()
        expect(page.locator("#picker [name=device]")).to_have_value("GPU via OpenCL")
        place = page.evaluate("scrollY")
        page.locator(f"#{heading.get_attribute('id')} ~ .table a").first.click()
        expect(page.get_by_text("// atomic")).to_be_in_viewport()
        page.locator("#kernel-sum-atomic").get_by_role("link", name="types.cuh").click()
        expect(page.get_by_text("#define SHARED 1")).to_be_in_viewport()
        page.go_back()
        page.go_back()
        expect(heading).to_be_in_viewport()
        assert page.evaluate("scrollY") == place > 0


def test_a_table_sorts_by_value_and_the_true_answer_stays_on_top(page):
    go(page, "explore")
    table = page.locator(".panel:visible table").first
    ascending = ["tuned", "cub", "exact", "cub_reproducible", "atomic"]
    for expected in (ascending[::-1], ascending):
        table.get_by_role("button", name="GB/s").click()
        expect(table.locator("td:first-child")).to_have_text(expected)
    hard = page.locator(".panel:visible table").last
    hard.get_by_role("button", name="Variant").click()
    assert hard.locator("td:first-child").all_inner_texts()[:2] == ["True answer", "atomic"]


def test_filters_take_what_people_type_and_headings_stay_in_view(tab):
    def shown(where, typed):
        page.locator(f"{where} input").first.fill(typed)
        return page.locator(f"{where} tbody").first.locator("tr:visible").all_inner_texts()

    with opened(tab, PUBLISHED, PHONE, "#cost-inputs") as page:
        for typed, same in {"2^16": "65536", "2**16": "65,536", "1024": "2^10"}.items():
            assert shown("#cost-inputs", typed) == shown("#cost-inputs", same) != []
        for typed, dtype in {"half": "float16", "DOUBLE dot": "float64"}.items():
            assert {row.split("\t")[2] for row in shown("#cost-inputs", typed)} == {dtype}
        shown("#cost-inputs", "")
        box = page.locator("#cost-inputs .scroll")
        box.evaluate("box => { box.scrollIntoView(); box.scrollTop = 2000; }")
        expect(box.locator("th").first).to_be_in_viewport()
        go(page, "H200-via-CUDA-sum-float32-figure-1")  # which is unpacked when it is shown
        page.wait_for_function("() => document.querySelector('.panel.shown img').naturalWidth")
        go(page, "atomics")
        assert all("float64" in row for row in shown("#atomics", "Maxwell double"))
        matrix = page.locator("#atomics table").first
        expect(matrix.locator("th:visible")).to_have_text(["Variant", "sm_50"])


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return Path(download.value.path()).read_text(encoding="utf-8-sig")


def test_a_table_and_a_figure_save_for_a_paper(page):
    go(page, "explore")
    panel = page.locator(".panel:visible")
    table = list(csv.reader(saved(page, panel.get_by_text("CSV").first).splitlines()))
    assert table[0][:3] + table[1][:3] == ["Variant", "Place", "Time", "tuned", "1", "9.5 µs"]
    latex = saved(page, panel.get_by_text("LaTeX").first)
    assert latex.isascii() and r"cub\_reproducible & 4 & 20~$\mu$s" in latex
    assert "GB/s" in "".join(
        ElementTree.XML(saved(page, panel.get_by_text("SVG").first)).itertext()
    )
    page.evaluate("void (window.print = () => (window.printing = true))")
    panel.get_by_text("PDF").first.click()
    page.wait_for_function("() => window.printing")
    pdf = page.pdf(prefer_css_page_size=True)
    assert b"/Count 1\n" in pdf and b"/MediaBox [0 0 288 " in pdf and b"/Subtype /Image" not in pdf


def test_the_data_and_the_config_download(page):
    go(page, "data")
    rows = csv.DictReader(saved(page, page.get_by_text("timings.csv")).splitlines())
    stored = searched(everything(), op="scatter").rows["timings"]
    assert [float(r["median_us"] or 0) for r in rows] == [r.get("median_us", 0) for r in stored]
    go(page, "reproduce")
    assert saved(page, page.get_by_role("button", name="sweep.yaml")) == CONFIG


def test_the_rows_can_be_browsed_and_a_reload_keeps_the_filter(page):
    go(page, "rows")
    page.fill("#rows input", "variant=cub_reproducible single n=2^20")
    page.reload()
    expect(page.locator("#rows tbody tr")).to_have_count(2)
    page.locator("#rows").get_by_role("button", name="median_us").click(click_count=2)
    expect(page.locator("#rows tbody tr").first).to_contain_text("dot")


def test_users_text_stays_text_and_their_folders_stay_home(tab, tmp_path):
    lab = with_libraries()
    lab.device("mine", device_name=AWKWARD, config=f"# {AWKWARD}\ndata: [/home/ann/x.npy]\n")
    lab.describe(AWKWARD, about=AWKWARD, family=AWKWARD, sources={AWKWARD: AWKWARD})
    for n, (name, us) in itertools.product(
        (2**12, 2**16, 2**20), {AWKWARD: 1, "cub": 2, "=A1": 3}.items()
    ):
        lab.time(name, us, n=n, dataset="/home/ann/x.npy")
    lab.add("timings", AWKWARD, status="compile-error", reason=AWKWARD + "y" * 500, n=1)
    lab.device("lost", status="unusable", reason=AWKWARD)
    with opened(tab, rendered(lab, tmp_path), PHONE) as page:
        assert page.evaluate(TOUR) == []
        for where in (".alarm", ".who", "#gaps", "#sources pre", "#rows tbody"):
            expect(page.locator(where).first).to_contain_text(AWKWARD)
        expect(page.locator("#made")).to_have_count(0)
        assert "/home/ann" not in page.content()
        go(page, "explore")
        assert '\n"\'=A1",' in saved(page, page.locator("#explore").get_by_text("CSV").first)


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


def test_colour_is_never_the_only_sign(made_up):
    assert len(set(MARKERS)) == len(COLOURS) == MOST_LINES
    toned = re.findall(r'<td class="(?:good|bad|mixed)[^>]*>([^<]*)', made_up.read_text())
    assert toned and all(toned)
