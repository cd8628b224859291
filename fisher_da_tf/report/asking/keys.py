"""The keyboard shortcuts of the labelling page, chosen so that none clashes with a class's name."""

import string
from collections.abc import Sequence
from typing import NamedTuple


class Keys(NamedTuple):
    """The keys that answer a question.

    Attributes:
        ranks: The keys of the first classes in the list, in order. It is empty if classes are
            named by single digits, as each of those is then on its own digit.
        none: The key of "none of these".
    """

    ranks: str
    none: str


def choose_keys(class_names: Sequence[str]) -> Keys:
    """Puts classes on the number keys, unless a user would press those to type a class's name."""
    numeric_names = [name for name in class_names if name.lstrip("-+")[:1].isdigit()]
    has_letters = any(character.isalpha() for character in "".join(class_names))
    if numeric_names and set(numeric_names) <= set(string.digits):
        ranks = ""
    elif numeric_names and not has_letters:
        ranks = "abcdefghi"
    else:
        ranks = "123456789"

    taken = {name[:1].lower() for name in class_names}
    if numeric_names:
        taken.add("0")
    for key in "0-x.":
        if key not in taken:
            return Keys(ranks, none=key)
    return Keys(ranks, none="Delete")
