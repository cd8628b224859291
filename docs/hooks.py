"""Has MkDocs print each command's `--helpfull` into the settings page."""

import contextlib
import io

from fisher_da_tf.cli.main import COMMANDS, main


def on_page_markdown(markdown: str, **_: object) -> str:
    """Replaces the mark `<!-- flags -->`."""
    if "<!-- flags -->" not in markdown:
        return markdown
    sections = []
    for command in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main([command, "--helpfull"])
        sections.append(f"### {command}\n\n```text\n{printed.getvalue()}```\n")
    return markdown.replace("<!-- flags -->", "\n".join(sections))
