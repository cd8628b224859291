"""Which keys answer a question, chosen so that none can be taken for another class's name."""

import string
from collections.abc import Sequence
from typing import NamedTuple


class Keys(NamedTuple):
    """The keys of a page.

    Attributes:
        ranks: The keys of the first classes in the list, in order. It is empty where classes are
            named by digits, and each is on its own key.
        none: The key of "none of these".
    """

    ranks: str
    none: str


def choose_keys(class_names: Sequence[str]) -> Keys:
    """Puts classes on the number keys, unless a user would press those to type a class's name."""
    numbers = [name for name in class_names if name.lstrip("-+")[:1].isdigit()]
    if numbers and set(numbers) <= set(string.digits):
        ranks = ""
    elif numbers and not any(letter.isalpha() for name in class_names for letter in name):
        ranks = "abcdefghi"
    else:
        ranks = "123456789"
    taken = {name[:1].lower() for name in class_names} | ({"0"} if numbers else set())
    return Keys(ranks, next((key for key in "0-x." if key not in taken), "Delete"))
