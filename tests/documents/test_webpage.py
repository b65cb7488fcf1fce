import pytest

from fourfold.adapters.files.formats import load
from tests.documents.samples import text_of


def test_a_page_keeps_its_structure_and_its_links():
    page = """<meta charset="iso-8859-2"><title>Łódź</title><script>track()</script><nav>Home</nav>
        <base href="https://a.example/help/"><h2>Fees</h2><p>Plan a_1 is <a href="x">free</a>, <a href="#y">see</a>."""
    wanted = "# Łódź\n\n## Fees\n\nPlan a_1 is [free](https://a.example/help/x), see."
    assert text_of("p.html", page.encode("iso-8859-2")) == wanted


@pytest.mark.parametrize(
    ("page", "wanted"),
    [
        (
            "10<sup>-6</sup> or $25<sup><a href='#n'>1</a></sup>, 2<sup>nd</sup> CO<sub>2</sub>",
            "10^(-6) or $25^1, 2nd CO₂",
        ),
        (
            "<style>.c{vertical-align:super}</style>5<span class=c>1</span> <math><msup><mn>10</mn><mn>6</mn></msup>",
            "5^1 10^6",
        ),
        ("<s>$30</s> <strike>$25</strike> $20", "~~$30~~ ~~$25~~ $20"),
        ("<input type=checkbox checked>Tea <input type=hidden value=x><img alt='A map'>", "☒ Tea [Picture: A map]"),
        ("<p>One<p>Two<ul><li>a<li>b</ul><footer>4</footer><aside>5</aside>", "One\n\nTwo\n\n- a\n- b\n\n4\n\n5"),
        ("<table><tr><td><h1>Title</h1><td><table><tr><th>a<th>b<tr><td>1<td></table></table>", None),
    ],
)
def test_a_page_reads_as_a_browser_shows_it(page, wanted):
    assert text_of("p.html", page) == (wanted or "# Title\n\n| a | b |\n| --- | --- |\n| 1 |  |")


def test_hidden_text_is_left_out_and_much_of_it_is_reported():
    page = """<style>.tab, #x {display: none} .tab.open {display: block} @media print { p {display: none} }</style>
        <p hidden>a</p><p style="color: red; DISPLAY : none">b</p><p class=tab>c</p><p id=x>d</p><!-- e -->
        <p class="tab open">Open</p><details><summary>Why?</summary>So.</details>"""
    loaded = load("p.html", page.encode())
    assert loaded.documents[0].text.split() == ["Open", "Why?", "So."]
    assert loaded.warnings == ("27% of its text is hidden, and was left out.",)


def test_each_row_stands_alone_under_one_header():
    page = """<table><caption>Rates</caption><tr><th rowspan=2>Zone<th colspan=2>Price<tr><th>Small<th>Large
        <tr><td colspan=99>Inland<tr><td rowspan=2>North<td>5<td><p>12<p>net<tr><td colspan=2>31</table>"""
    assert text_of("p.html", page).splitlines() == [
        "Rates",
        "",
        "| Zone | Price Small | Price Large |",
        "| --- | --- | --- |",
        "| Inland |  |  |",
        "| North | 5 | 12<br>net |",
        "| North | 31 | 31 |",
    ]
