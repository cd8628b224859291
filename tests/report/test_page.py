"""What the page says."""

import html
import re
import shlex

import numpy as np
import pytest

from fisher_da_tf.assessment.estimate import Estimate
from fisher_da_tf.examples import NO_CLASS, UNLABELLED
from fisher_da_tf.report.summary import Embedding

NAMES = ["<b>bold", "=1+1 $x$ {{ 7 }}", "自転車 دراجة", '"><script>' + "long" * 40]
RIGHT = np.arange(60) % 4


@pytest.fixture
def render(make_report):
    return lambda **fields: make_report(**fields).read_text(encoding="utf-8")


def text_of(page, section=None):
    """Returns the words of the page, or of one section."""
    start, end = (f'<section id="{section}">', "</section>") if section else ("<body>", "</body>")
    part = page.partition(start)[2].partition(end)[0]
    part = re.sub("</?(b|bdi|code)( [^>]*)?>|<style>.*?</style>", "", part, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())


def assert_says(text, *phrases):
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def test_the_page_states_an_unlabelled_run(render):
    page = render()
    assert_says(
        text_of(page, "verdict"),
        "studio → street · 60 target examples · 4 classes",
        "This run’s model 86–94% Without adaptation 55–80%",
        "Effect of adaptation: helped",
        "Estimated share of unknown classes: 3%",
    )
    assert_says(
        text_of(page, "confidence"),
        "confidence below 0.91. That keeps 42% of them, with an expected accuracy of 95%",
        "0.91 suggested 42% 95%",
    )
    assert_says(text_of(page, "weakness"), "No class stands out", "No pair of classes stands out")
    assert_says(text_of(page, "answers"), "changed 6 predictions (10%)", "class0 99% was class1")
    assert_says(text_of(page), "at step 200", "transfer mmd,coral")
    assert "measured" not in text_of(page).lower()


@pytest.mark.parametrize(
    ("fields", "tone", "answer", "command"),
    [
        ({}, "clear", "Ready to export", "export"),
        ({"warnings": ["Few examples."]}, "wait", "Read the warning first", "export"),
        ({"measured_warning": "It lost."}, "stop", "The labels show a problem", "export"),
        ({"advice": "check"}, "wait", "Check it first", "label"),
        ({"advice": "lower_rate"}, "stop", "Train again first", "train"),
        ({"divergence": "The loss ran away."}, "stop", "Training diverged", "export"),
    ],
)
def test_only_an_export_without_doubts_is_all_clear(render, fields, tone, answer, command):
    page = render(**fields)
    assert re.findall('class="status (.*?)">(.*?)<', page) == [(tone, answer)]
    assert re.findall(r"fisher-da (\w+)", text_of(page))[0] == command


def test_labels_in_hand_silence_the_guesses(render):
    page = render(
        headline="Without labels, we cannot tell.",
        advice="check",
        predictions=np.where(RIGHT == 3, 0, RIGHT),
        source_only_predictions=RIGHT,
        labels=RIGHT,
    )
    assert_says(
        text_of(page, "verdict"),
        "4 classes The target's labels show that adaptation did harm: 75.0% are right, and 100.0%",
        "made 0 wrong predictions right, and 15 right ones wrong",
        "Export that run. fisher-da train --fisher=none",
        "commonest class would get 25%",
    )
    assert '<details class="unaided">' in page
    assert "class3 Recall 0%: it finds 0 of 15 examples." in text_of(page, "weakness")
    assert not re.search("Likely|lacks it", text_of(page, "weakness"))


def test_a_divergence_leads(render):
    page = render(headline="Training diverged.", divergence="The loss ran away.", warnings=["Odd."])
    assert "Training diverged. The loss ran away. The teachers" in text_of(page)


def test_labels_give_the_accuracy_of_all_and_say_what_the_other_figure_leaves_out(render):
    labels = RIGHT.copy()
    labels[36:56], labels[56:], labels[[8, 12]] = NO_CLASS, UNLABELLED, 1
    page = render(labels=labels)
    assert_says(
        text_of(page, "verdict"),
        "60.7% measured on all 56 labelled examples against 50.0% without adaptation",
        "alone it is 94.4%, which leaves out 20 examples of other classes",
        "is below the range",
    )
    assert_says(
        text_of(page, "confidence"), "the target’s labels, it is 92%", "points apart on average"
    )
    assert_says(
        text_of(page, "weakness"),
        "class1 Recall 82%: it finds 9 of 11 examples. Precision 64%.",
        "class1 82% 64% 64% 11",
        "class1 predicted as class0 2 examples, 18% of the class",
        "street/8.jpg class0 96% labelled class1",
    )
    assert "street/55.jpg class3 81% labelled another class" in text_of(page, "answers")
    assert "street/56.jpg class0 81% street/55.jpg" in text_of(page, "answers")


WEAK = {
    "confidences": np.where(RIGHT == 2, 0.5, 0.9),
    "rival_probabilities": np.where(RIGHT[:12] == 2, 0.4, 0),
}


def test_weak_classes_and_pairs_stand_beside_their_source_pictures(render):
    page = render(**WEAK)
    assert_says(
        text_of(page, "weakness"),
        "class2 Expected precision 50%: the mean confidence of 15 predictions",
        "class2 in the source street/2.jpg 50% confident",
        "class2 or class3 About 6 examples",
        "class3 in the source street/2.jpg class2 50% or class3 40%",
    )


def test_a_table_has_row_names_in_place_of_pictures(render):
    table = {"row_name": "line {}".format, "load_cells": lambda row: {"<i>age": f"<u>{row}"}}
    page = render(**WEAK, **table, load_image=None, load_source_image=None)
    assert "line 2 class2 50% or class3 40% <i>age <u>2" in text_of(page, "weakness")
    assert "<img" not in page and "picture" not in text_of(page)


def test_unknown_answers_go_by_their_name_everywhere(render):
    predictions = np.where(np.arange(60) % 10 == 9, -1, RIGHT)
    page = render(
        predictions=predictions,
        labels=np.where(np.arange(60) == 59, NO_CLASS, RIGHT),
        unknown_name="stranger",
        unknown_groups=[np.array([19, 9, 29, 39]), np.array([59, 49])],
    )
    assert_says(
        text_of(page, "unknown"),
        "predicted “stranger” for 6 examples, 10% of the target",
        "it detected 1 of the 1 example of other classes",
        "Group 1 4 examples street/19.jpg",
        "Group 2 2 examples street/59.jpg 80% confident",
        "street/49.jpg 83% confident labelled class1",
    )
    assert "class1 predicted as stranger 3 examples" in text_of(page, "weakness")
    assert "street/59.jpg stranger 80%" in text_of(page, "answers")
    unlabelled = render(predictions=predictions, unknown_name="stranger")
    assert "All classes stranger class0" in text_of(unlabelled, "features")


def test_every_chart_has_axis_titles_and_every_term_a_meaning(render):
    page = render(losses={"mcc": [3, 2, 1], "meangap": [1, np.nan, 1]}, labels=RIGHT)
    assert_says(
        text_of(page, "training"),
        "The validator information. High when each prediction",
        "Class confusion on the target The loss term mcc. How much",
        "The loss term meangap. A further term",
        "NaN or infinite at 1 checkpoint.",
    )
    charts = [text_of(f"<body>{x}</body>") for x in re.findall("<svg.*?</svg>", page, re.DOTALL)]
    titles = [
        ("Accuracy of the rest", "Predictions rejected, least confident first"),
        ("Measured accuracy", "Mean confidence"),
        ("Score (higher is better)", "Training step"),
        ("Loss", "Training step"),
    ]
    for pair in titles:
        assert any(pair[0] in chart and pair[1] in chart for chart in charts), pair


def test_a_selected_source_only_model_is_not_compared_with_itself(render):
    others = dict.fromkeys(["source_only_estimate", "source_only_predictions", "before"])
    page = render(source_only_selected=True, selected_step=200, labels=RIGHT, **others)
    assert "preferred to every checkpoint" in page
    assert not re.search("(?i)without adaptation|Changed by|Before adaptation", page)
    assert 'class="chosen"' not in page.partition('<section id="training">')[2]


def test_names_stay_text_and_nothing_is_fetched(render):
    odd = NAMES[3]
    page = render(
        **WEAK,
        **dict.fromkeys(["source_name", "unknown_name", "measured_warning"], odd),
        **dict.fromkeys(["headline", "reason", "divergence"], odd),
        class_names=NAMES,
        warnings=NAMES,
        commands=dict.fromkeys(
            ["export", "learn_target"], "fisher-da --criterion=" + shlex.quote(odd)
        ),
        row_name=lambda _: odd + "\udcff",
        losses={odd: [3, 2, 1]},
        settings={NAMES[0]: odd},
        labels=np.arange(60) % 3,
    )
    assert page.count("<script") == 1
    assert not re.search(r'<b>bold|href="(?!#)|url\((?!#)|src="(?!data:)', page)
    assert "default-src 'none'; img-src data:; style-src 'unsafe-inline'" in page
    assert_says(text_of(page, "features"), *NAMES)


def test_a_failed_map_leaves_no_page(make_report, monkeypatch):
    monkeypatch.setattr("fisher_da_tf.report.page.feature_maps", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        make_report()


def unreadable(row):
    raise FileNotFoundError(row)


def constant(value, length=5):
    return Embedding(np.full((20, length), value), np.full((12, length), value), np.arange(12))


def not_finite(value):
    return {
        "confidences": np.full(60, value),
        "rival_probabilities": np.full(12, value),
        "class_shares": np.full(4, np.nan),
        "unknown_share": value,
        "accuracy": Estimate(value, value, value),
        "source_only_estimate": (value, value),
        "scores": [value] * 3,
        "losses": {"task": [1e30, np.inf, np.nan]},
        "after": constant(value),
        "labels": RIGHT,
    }


ODD_RUNS = {
    "one row": {"classes": 2, "rows": 1, "labels": [0]},
    "a million rows": {"classes": 2, "rows": 10**6},
    "one checkpoint": {"steps": [1], "scores": [0], "losses": {"task": [2]}, "selected_step": 1},
    "no checkpoint": {"steps": [], "scores": [], "losses": {}, "selected_step": 0},
    "identical features": {"before": constant(0, 1), "after": constant(1)},
    "missing files": {"load_image": unreadable, "load_source_image": unreadable, **WEAK},
    "no shared class": {"labels": np.full(60, NO_CLASS)},
    "all unknown": {"predictions": np.full(60, -1), "unknown_name": "other", "labels": RIGHT},
    "certain": {"confidences": np.ones(60), "labels": RIGHT},
    "one bad confidence": {"confidences": np.array([np.nan] + [0.5] * 59), "labels": RIGHT},
    "not a number": not_finite(np.nan),
    "infinite": not_finite(np.inf),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("fields", ODD_RUNS.values(), ids=ODD_RUNS)
def test_odd_runs_give_a_small_clean_page(render, fields):
    page = re.sub('src="[^"]*"', "", render(**fields))
    assert len(page) < 100_000
    assert not re.search(r'\b(nan|inf|None)\b|="–"|: –"', page)


def test_thousands_of_classes_give_a_small_page(render, monkeypatch):
    monkeypatch.setattr("sklearn.manifold.TSNE.fit_transform", lambda _, rows: rows[:, :2])
    random = np.random.default_rng(0)
    page = render(
        classes=5000,
        rows=40_000,
        sampled=5000,
        labels=random.integers(5000, size=40_000),
        confidences=random.random(40_000),
    )
    assert len(re.sub('src="[^"]*"', "", page)) < 400_000
    assert page.count("<img") < 100
    assert_says(text_of(page), "of the 5,000 classes", "the 50 most and the 50 least predicted")
