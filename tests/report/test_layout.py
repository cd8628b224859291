"""How the page looks and behaves in Chromium. One look at a crowded page serves most tests."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow

NAMES = [f"Arla Ecological Medium Fat Lactose Free Milk {index:02}" for index in range(65)]
NAMES[1] = "long" * 40
PATH = "/data/" + "a_very_long_folder/" * 8
VERDICT = {
    "headline": "There is too little evidence to tell whether adaptation helped on this target.",
    "reason": "The teachers agree on too few of the answers that adaptation changed. " * 2,
    "warnings": [f"Doubt {n} takes a short paragraph to explain itself. " * 4 for n in range(3)],
}
COMMAND = "fisher-da evaluate --unknown='not  known' --input=" + PATH

PROBE = """
const box = element => element.getBoundingClientRect(), one = selector => all(selector)[0];
const paint = selector => all(selector).map(x => style(x).stroke);
const found = {paper: style(one(".atlas")).backgroundColor, unpicked: paint(".map .marks use")};

found.links = all("nav a").map(link => link.getAttribute("href"));
found.sections = all("section").map(section => "#" + section.id);
window.getSelection().selectAllChildren(one("pre"));
found.command = [window.getSelection().toString(), style(one("pre")).userSelect];
found.bar = ["i", ".track"].map(x => box(one("#answers .bars " + x)))
  .map(x => [x.left, x.width]);
found.scale = one("#answers .scale").innerText.split(/\\s+/);
found.cut = all("td, h4, figcaption, label, pre")
  .filter(x => x.scrollWidth > x.clientWidth + 1).length;
found.fits = [...new Set(all("img").map(image => style(image).objectFit))];

found.choices = all(".picker label").map(label => label.innerText);
found.picked = all(".picker input").slice(1).map(input => {
  input.click();
  return paint(`.map .${input.id} use`);
}).flat();
found.others = paint(`.map .marks:not(.${one(".picker :checked").id}) use`);
one(".atlas").scrollIntoView();
found.reach = box(one(".map")).bottom - box(one(".picker")).top;

const button = one("#answers button"), image = button.firstChild, path = button.nextElementSibling;
button.focus();
found.focused = document.activeElement == button;
found.widths = [0, 1, 2].map(clicks => {
  if (clicks) button.click();
  if (clicks == 1) found.path = [path.innerText, box(path).bottom <= window.innerHeight];
  if (clicks == 1) {
    const caption = path.nextElementSibling;
    const tab = new window.KeyboardEvent("keydown", {key: "Tab", cancelable: true});
    found.caption = [caption.innerText, box(caption).bottom <= window.innerHeight];
    found.trapped = !window.dispatchEvent(tab) && document.activeElement == button;
  }
  return box(image).width;
});
return found;
"""


@pytest.fixture(scope="module")
def views(make_report, browse):
    predictions = np.concatenate([np.zeros(54, int), np.arange(144) % 65, [-1, -1]])
    report = make_report(
        **VERDICT,
        classes=65,
        rows=200,
        sampled=65,
        class_names=NAMES,
        source_name=NAMES[1][:80],
        advice="check",
        outcome="cannot_tell",
        commands={"check": COMMAND, "export": "fisher-da export"},
        predictions=predictions,
        confidences=np.linspace(0.9, 0.3, 200),
        rival_probabilities=np.full(65, 0.3),
        row_name=(PATH + "{}.jpg").format,
        unknown_name="other",
        unknown_groups=[np.array([198, 199])],
        losses={NAMES[1]: [3, 2, 1]},
        settings={"source": PATH},
    )
    return browse(report, PROBE)


def test_a_laptop_shows_the_whole_verdict_and_the_command_at_once(views):
    words = [
        VERDICT["headline"],
        VERDICT["reason"],
        *VERDICT["warnings"],
        "label a few target examples",
    ]
    words += ["cannot tell", "86–94%", "55–80%", "unknown classes: 3%", COMMAND]
    assert [x for x in words if " ".join(x.split()) not in views.desktop.first_screen] == []
    for words in (VERDICT["headline"], "label a few target examples", "fisher-da evaluate"):
        assert words in views.phone.first_screen
    assert "How did it train?" not in views.desktop.first_screen


def test_a_command_is_selected_whole(views):
    assert [view.probed["command"] for view in views] == [[COMMAND, "all"]] * 3


def test_the_questions_come_in_order_and_the_contents_reach_them(views):
    for view in views:
        assert view.headings == [
            "Can I ship it?",
            "What do I do next?",
            "Which predictions can I trust?",
            "Where is it weak?",
            "What does it not know?",
            "What does it predict?",
            "Do the domains overlap?",
            "How did it train?",
            "Which settings did it use?",
        ]
        assert view.probed["links"] == view.probed["sections"]
        assert view.first_screen.startswith("Verdict Confidence Weak spots")


def test_nothing_is_cut_or_scrolls_sideways(views):
    assert [(view.overflow, view.probed["cut"]) for view in views] == [(0, 0)] * 3


def test_a_bar_is_as_long_as_its_scale_says(views):
    for view in views:
        (left, width), (track_left, track_width) = view.probed["bar"]
        assert view.probed["scale"] == ["0%", "25%", "50%"]
        assert (left, width / track_width) == (track_left, pytest.approx(57 / 200 / 0.5, abs=0.005))


def test_pictures_are_whole_and_a_button_enlarges_them_with_their_path(views):
    for view in views:
        assert {tuple(size) for size in view.images} == {(320, 160), (30, 90)}
        assert view.probed["fits"] == ["contain"]
        small, large, small_again = view.probed["widths"]
        assert view.probed["focused"] and small == small_again < large / 3
        assert view.probed["path"] == [PATH + "0.jpg", True]
        assert view.probed["caption"] == [NAMES[0] + "\xa090%", True]
        assert view.probed["trapped"]


def contrast(*colours):
    """Returns WCAG's ratio between two colours, such as `rgb(0, 90, 255)`."""
    seen = np.array([colour[4:-1].split(",") for colour in colours], float) / 255
    linear = np.where(seen <= 0.04045, seen / 12.92, ((seen + 0.055) / 1.055) ** 2.4)
    low, high = sorted(linear @ [0.2126, 0.7152, 0.0722] + 0.05)
    return high / low


def test_any_class_can_be_picked_out_in_light_and_dark(views):
    assert views.dark.probed["paper"] != views.desktop.probed["paper"]
    for view in views:
        found, paper = view.probed, view.probed["paper"]
        assert found["choices"] == ["All classes", *sorted(NAMES)]
        assert len(found["picked"]) == len(found["unpicked"])
        unpicked, picked, others = (set(found[x]) for x in ("unpicked", "picked", "others"))
        assert min(contrast(mark, paper) for mark in unpicked | picked) >= 3
        assert min(contrast(mark, other) for mark in picked for other in others) >= 3
        assert found["reach"] < 600


def test_a_measured_figure_leads_and_hides_the_guesses(make_report, browse):
    labels = np.where(np.arange(60) < 33, np.arange(60) % 4, 0)
    report = make_report(**VERDICT, labels=labels)
    views = browse(
        report,
        """const size = element => parseFloat(style(element).fontSize);
        return all("body *").sort((a, b) => size(b) - size(a))[0].innerText;""",
    )
    assert [(view.probed, view.overflow) for view in views] == [("65.0%", 0)] * 3
    for view in views:
        for words in ("adaptation helped: 65.0% are right", "65.0% measured", "--source=studio"):
            assert words in view.first_screen
        assert VERDICT["headline"] not in view.first_screen
