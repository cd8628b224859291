"""The error that the command line turns into a message."""


class UserError(ValueError):
    """A mistake that the user can put right. The message names the file or flag, and the fix.

    Example:

    >>> try:
    ...     fda.load("nowhere")
    ... except fda.UserError as error:
    ...     print(error)
    nowhere does not exist. Give a run's folder or an export's.
    """
