"""The page that asks for labels, as a user meets it in Chromium."""

import codecs
import dataclasses
import re

import numpy as np
import pytest

from fisher_da_tf.commands.outputs import LABELLING_PAGE
from fisher_da_tf.data.domain import Domain
from fisher_da_tf.data.readers.answers import Answer, read_answers, write_answers
from fisher_da_tf.data.readers.fingerprints import fingerprints
from fisher_da_tf.data.readers.spellings import NONE_OF_THESE
from fisher_da_tf.report.asking.keys import choose_keys
from fisher_da_tf.report.asking.page import Questionnaire, write_page
from tests.report.asking import CONTROL, fill_in, start_browser

pytestmark = pytest.mark.slow

PETS = ["cat", "dog", "guinea_pig", "pig"]
HOSTILE = [
    *(
        "</script><img src=x onerror=alert(1)>",
        "<!--<script>",
        "a \"b\", 'c'",
        "=cmd|' /C calc'!A0",
    ),
    *("__proto__", "constructor", "שלום עולם", "long" * 80, "-1", "-1x", "@home", "{{ 1 }}", "é😀"),
]
TEACH, CHECK = "teach", "check"


def noise(seed, side=120):
    return np.random.default_rng(seed).integers(256, size=(side, side, 3), dtype="uint8")


@pytest.fixture(scope="module")
def browser():
    with start_browser() as browser:
        yield browser


@pytest.fixture
def ask(tmp_path):
    """Writes a page with a question for each use, which suggests the classes from last to first."""

    def ask(uses=(TEACH,) * 3, names=PETS, **changes):
        # The paths make the questions, and so the stored answers, each test's own.
        paths = [f"{tmp_path.name}/secret/{row}.jpg" for row in range(len(uses))]
        questionnaire = Questionnaire(
            run=tmp_path / "run",
            file_name="ask.csv",
            command="fisher-da train --target_labels=ask.csv",
            class_names=names,
            answers=[Answer(row, paths[row], "", use) for row, use in enumerate(uses)],
            asked=range(len(uses)),
            suggestions=dict.fromkeys(range(len(uses)), np.arange(len(names))[::-1][:9]),
            load_image=noise,
            load_values=None,
            load_source_images=lambda label, most: [noise(label, 10 + label % 50)] * min(most, 2),
        )
        write_page(tmp_path / "ask.html", dataclasses.replace(questionnaire, **changes))
        return tmp_path / "ask.html"

    return ask


@pytest.fixture
def labels(browser, tmp_path):
    """Returns a function that saves the page, and gives the labels in the file."""

    def labels():
        lines = browser.save(tmp_path / "downloads").read_text("utf-8-sig").splitlines()
        assert not browser.errors
        return [line.split(",")[1] for line in lines[1:]]

    return labels


def test_a_filled_in_page_saves_what_python_would_write_whatever_the_names(ask, tmp_path):
    given = ["__proto__", *HOSTILE, NONE_OF_THESE, "", ""]
    values = np.arange(len(given))[:, None]
    target = Domain("target", [f"{label}{row}" for row, label in enumerate(given)], None, values)
    expected = [
        Answer(row, target.ids[row], label, (TEACH, CHECK)[row % 2], *fingerprints(target, [row]))
        for row, label in enumerate(given)
    ]
    asked = range(len(given) - 2, 0, -1)  # The first and the last row are an earlier round's.
    blank = [x._replace(label="") if x.row in asked else x for x in expected]
    page = ask(names=HOSTILE, answers=blank, asked=asked, suggestions={2: [3, 1], 4: [3]})
    saved = fill_in(page, {x.path: x.label or None for x in expected}.get, tmp_path / "downloads")
    write_answers(tmp_path / "expected.csv", expected)
    assert saved.name == "ask.csv"
    assert saved.read_bytes() == codecs.BOM_UTF8 + (tmp_path / "expected.csv").read_bytes()
    assert read_answers(saved, target, HOSTILE) == expected


def test_fifty_answers_take_fifty_keys(browser, ask, labels):
    browser.open(ask([TEACH] * 50, load_image=lambda row: noise(row, 8)))
    browser.press(*"1234" * 12, "Enter", "0")
    assert browser.each("h1") == ["You have answered 50 of 50 examples."]
    assert labels() == [*PETS * 12, "pig", NONE_OF_THESE]


@pytest.mark.parametrize("key", ["1", "Enter", "ArrowRight", "0"])
def test_a_held_key_answers_once(browser, ask, key):
    browser.open(ask())
    browser.press(key, repeats=4)
    assert browser.each("#count b") == ["2 of 3"]


def test_a_double_click_answers_once(browser, ask, labels):
    browser.open(ask())
    browser.click("#option2", times=2)
    assert labels() == ["guinea_pig", "", ""]


def test_undo_skip_and_review_survive_a_reload(browser, ask, labels):
    browser.open(ask([TEACH, CHECK, TEACH, TEACH]))
    browser.press("1", "ArrowRight", "2", "3")
    browser.reload()
    assert "1 example for checking has no answer. That widens" in browser.each("#gaps p")[0]
    assert labels() == ["cat", "", "dog", "guinea_pig"]
    browser.click("#undo")
    assert browser.each("#status") == ["Undid guinea_pig for example 4."]
    browser.press("z", modifiers=CONTROL)
    assert labels() == ["cat", "", "", ""]
    browser.press("4", "ArrowRight")
    browser.click("#resume")
    browser.press("2", "3")
    browser.click("#given button")
    assert browser.each("#option0 small") == ["your answer"]
    browser.press("0")
    assert not browser.each("#gaps")
    assert labels() == [NONE_OF_THESE, "dog", "pig", "guinea_pig"]


def test_looking_changes_no_answer(browser, ask, labels):
    browser.open(ask(), 390, 700, touch=True)
    browser.click("#option3 img", times=1)
    browser.click("#option3 img", times=1)
    assert browser.each("#count b") == ["1 of 3"]
    browser.press("1", "0", "3")
    browser.click("#given button")
    assert browser.each("#yours span") == ["Your answer: cat"]
    browser.press("ArrowRight")
    assert browser.each("#yours span") == [f"Your answer: {NONE_OF_THESE}"]
    browser.click("#skip")
    browser.press("ArrowLeft", "ArrowLeft", "ArrowLeft", "Enter")
    assert labels() == ["cat", NONE_OF_THESE, "guinea_pig"]
    browser.press("ArrowLeft")
    browser.click("#remove")
    assert labels() == ["cat", NONE_OF_THESE, ""]


def test_a_change_after_saving_is_pointed_out_until_it_is_saved_or_undone(browser, ask, labels):
    browser.open(ask())
    browser.press("1")
    assert not browser.each("#stale")
    labels()
    browser.press("2")
    browser.reload()
    assert "changed since you saved" in browser.each("#stale")[0]
    browser.click("#undo")
    assert not browser.each("#stale")
    browser.press("3")
    assert labels() == ["cat", "guinea_pig", ""]
    assert not browser.each("#stale")


@pytest.mark.parametrize(("names", "idle", "key"), [(PETS, "7", "2"), (list("1246"), "5", "2")])
def test_few_classes_keep_their_keys_and_an_idle_key_does_nothing(
    browser, ask, labels, names, idle, key
):
    browser.open(ask(names=names, suggestions={0: [3, 1], 1: [2, 0], 2: [0, 3]}))
    for _ in range(3):
        assert [name for _, name in browser.listed()] == names
        browser.press(idle, key)
    assert labels() == [names[1]] * 3


def test_a_small_phone_shows_whole_names_and_every_button(browser, ask, tmp_path):
    names = [f"Arla Ecological Medium Fat Lactose Free Milk {index}" for index in range(81)]
    browser.open(ask(names=names), 375, 553, touch=True)
    assert browser.evaluate("document.title") == f"run: label ask.csv ({tmp_path / 'run'})"
    browser.press(*"Milk 37", "Enter", "ArrowLeft")
    assert browser.each("#yours b") == [names[37]]
    assert browser.each("#skip", "x.getBoundingClientRect().bottom")[0] <= 553
    assert browser.each("#example img", "x.height")[0] > 60
    browser.click("#overview")
    assert browser.each("#given bdi", "[x.textContent, x.scrollWidth > x.clientWidth]") == [
        [names[37], False]
    ]


def test_stored_answers_belong_to_their_questions(browser, ask, labels):
    browser.open(ask())
    browser.press("1")
    browser.open(ask(load_image=lambda row: noise(row + 1)))
    assert labels() == ["", "", ""]
    browser.open(ask(command="another command"))
    assert labels() == ["cat", "", ""]


def test_without_storage_the_page_says_so_and_works(browser, ask, labels):
    page = ask()
    browser.open(page)
    assert not browser.each("#forgetful")
    source = "Object.defineProperty(window, 'localStorage', {get() { throw Error('denied'); }})"
    script = browser.call("Page.addScriptToEvaluateOnNewDocument", source=source)
    browser.open(page)
    browser.call("Page.removeScriptToEvaluateOnNewDocument", **script)
    browser.press("2")
    assert "Save before you leave" in browser.each("#forgetful")[0]
    assert labels() == ["dog", "", ""]


def test_a_row_for_checking_gives_nothing_away(browser, ask):
    plain = ask([CHECK, TEACH], suggestions={1: [2]}).read_bytes()
    page = ask([CHECK, TEACH], suggestions={0: [3, 1], 1: [2]})
    assert page.read_bytes() == plain
    browser.open(page)
    assert browser.listed() == list(zip("1234", PETS, strict=True))
    assert not browser.each("[aria-selected=true], #source img")
    assert "a skip widens its range" in browser.each("#purpose")[0]
    browser.press("Enter")
    assert browser.each("#count b") == ["1 of 2"]
    for _ in range(3):
        assert "secret" not in "".join(browser.each("header, main, footer", "x.outerHTML"))
        browser.press("1")


def test_the_source_pictures_follow_the_cursor(browser, ask, labels):
    def shown():
        browser.call(
            "Runtime.evaluate",
            expression="Promise.all([...document.images].map(x => x.decode()))",
            awaitPromise=True,
        )
        return browser.each("#source bdi") + browser.each("#source img", "x.naturalWidth")

    browser.open(ask())
    assert shown() == ["pig", 13, 13]
    browser.press("ArrowUp", "ArrowUp", "ArrowDown")
    assert shown() == ["guinea_pig", 12, 12]
    browser.point("#option0")
    assert shown() == ["cat", 10, 10]
    browser.click("#option1 img")
    assert shown() == ["dog", 11, 11]
    browser.press("Enter")
    assert labels() == ["dog", "", ""]


def test_typing_searches_a_thousand_classes(browser, ask, labels):
    names = ["Guinea_pig", "Épinard", "spigot", "pigeon", "pig", "7up"]
    names += [f"part {number}" for number in range(994)]
    browser.open(ask([TEACH] * 4, names))
    assert [key for key, _ in browser.listed()[:10]] == [*"123456789", ""]
    browser.press(*"pig")
    assert browser.listed() == [("", x) for x in ("pig", "pigeon", "Guinea_pig", "spigot")]
    browser.press("x", "Enter")
    assert browser.each("#nothing")
    browser.press("Escape", *"epi", "Enter", *"part 10", "Enter", *"/7", "Enter")
    browser.press("x", *["Backspace"] * 3, "Escape", "2")
    assert labels() == ["Épinard", "part 10", "7up", "part 992"]


def test_a_class_that_is_a_digit_is_on_its_own_key(browser, ask, labels):
    browser.open(ask([TEACH, CHECK, TEACH, TEACH], list("0123456789")))
    browser.press("1", "0", "Enter", "-")
    assert labels() == ["1", "0", "9", NONE_OF_THESE]


def test_classes_that_are_numbers_are_typed_and_suggested_on_letters(browser, ask, labels):
    browser.open(ask(names=list(map(str, range(200)))))
    browser.press("1", "0", "Enter", "b", "0", "Enter")
    assert labels() == ["10", "198", "0"]


def test_none_of_these_is_never_on_a_key_that_starts_a_name():
    assert choose_keys(["-1", "1"]) == ("abcdefghi", "x")
    assert choose_keys(["007 agent", "cat"]) == ("123456789", "-")
    assert choose_keys(["+", "-"]) == ("123456789", "0")


def test_a_row_of_a_table_shows_its_named_values(browser, ask):
    values = {"__proto__": "0.1", "<b>z</b>": "<i>", "2": "1234567", "1": ""}
    answers = [Answer(7, "7", "", TEACH)]
    table = {"load_image": None, "load_source_images": None, "load_values": {7: values}.get}
    table |= {"table_name": "<b>.csv", "row_name": lambda row: f"id 3, line {row + 2}"}
    table |= {"typical": {"__proto__": ["1", "2", "3", "<u>"]}}
    browser.open(ask([TEACH], answers=answers, **table))
    assert browser.each("h1") == ["Which class is id 3, line 9 of <b>.csv?"]
    header, first, *others = browser.each("tr", "[...x.cells].map(cell => cell.textContent)")
    assert header == ["Column", "This row", *PETS]
    assert first == ["__proto__", "0.1", "1", "2", "3", "<u>"]
    assert dict(row[:2] for row in [first, *others]) == values
    assert not browser.each("#source")


def test_an_unreadable_picture_costs_only_itself(browser, ask):
    def load(number, *_):
        if number == 0:
            raise OSError
        return noise(number)

    browser.open(ask(load_image=load, load_source_images=lambda label, _: [load(label)]))
    assert "could not be read" in browser.each("#example")[0]
    assert len(browser.each("[role=option] img")) == 3
    browser.press("ArrowRight")
    assert len(browser.each("#example img")) == 1


@pytest.mark.parametrize(("width", "scheme", "paper"), [(360, "dark", 18), (1280, "light", 246)])
def test_long_and_hostile_names_stay_text_and_fit(browser, ask, width, scheme, paper):
    def overflow():
        return browser.each("html, #classes", "x.scrollWidth - x.clientWidth")

    command = "fisher-da train --source='a  <b>' --target=" + "folder/" * 30
    page = ask([CHECK], HOSTILE, command=command, file_name="<i>" + "long" * 30 + ".csv")
    browser.open(page, width, 700, scheme, touch=width < 400)
    assert [name for _, name in browser.listed()] == HOSTILE
    assert browser.each("body", "getComputedStyle(x).backgroundColor")[0].startswith(f"rgb({paper}")
    assert overflow() == [0, 0]
    assert browser.each("#skip", "x.getBoundingClientRect().bottom")[0] < 700
    assert browser.each("#example img", "x.height")[0] > width / 2.6
    browser.click("#option7")
    assert overflow() == [0]
    browser.click("#copy")
    assert browser.evaluate("getSelection().toString()") == command
    assert not browser.errors


def test_the_page_may_run_only_its_own_scripts_and_load_nothing(ask):
    (policy,) = re.findall('Security-Policy" content="(.*)"', ask().read_text("utf-8"))
    rules = {name: values for name, *values in map(str.split, policy.split(";"))}
    assert (rules["default-src"], rules["img-src"]) == (["'none'"], ["data:"])
    assert {value[:8] for value in rules["script-src"]} == {"'sha256-"}


def test_the_file_stays_modest_with_a_thousand_classes(ask):
    picture = noise(0, 200)
    page = ask(names=list(map(str, range(1000))), load_source_images=lambda _, n: [picture] * n)
    assert page.read_text("utf-8").count("data:image/jpeg") == 1003
    assert page.stat().st_size < 6e6


def test_only_our_page_is_recognised(ask, tmp_path):
    (tmp_path / "other.html").write_text("<!doctype html><title>fisher-da label</title>")
    assert LABELLING_PAGE.matches(ask())
    assert not LABELLING_PAGE.matches(tmp_path / "other.html")
