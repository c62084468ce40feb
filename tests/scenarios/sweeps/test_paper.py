from markdown_it import MarkdownIt

from actors import Figures
from scenarios.sweeps.paper import PaperTable
from scenarios.sweeps.points import Point


def table(label):
    phases = {
        "offline": Figures(bytes=2500, rounds=1, seconds=0.02),
        "online": Figures(rounds=1200),
    }
    total = Figures(bytes=2500, rounds=1201, seconds=5e-5)
    return PaperTable.of(
        [
            Point("lan", {}, {"model": label}, {}, total, phases),
            Point("wan", {"rtt": "1s"}, {"model": label}, {}, error="lost"),
        ]
    )


def test_markdown_shows_a_name_as_it_is():
    label = r"a|b *c* [d](e) <i> \ `f` &amp;"
    tokens = MarkdownIt("commonmark").enable("table").parse(table(label).markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    texts = ["".join(child.content for child in cell) for cell in cells]
    assert texts[11:16] == [label, "lan", "2.5 kB", "1", "20 ms"]
    assert texts[-1] == "failed"


def test_latex_groups_the_phases_and_escapes_names():
    lines = table(r"\input{x}_50%").latex().splitlines()
    assert lines[0] == r"\begin{tabular}{llrrrrrrrrr}"
    assert lines[3] == r"\cmidrule(lr){3-5} \cmidrule(lr){6-8} \cmidrule(lr){9-11}"
    assert lines[6] == (
        r"\textbackslash{}input\{x\}\_50\% & lan & 2.5 kB & 1 & 20 ms & 0 B & 1,200 & 0 s"
        r" & 2.5 kB & 1,201 & 50 $\mu$s \\"
    )
