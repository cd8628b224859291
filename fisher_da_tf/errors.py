"""The error that the command line turns into a message."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the file or flag, and the fix."""
