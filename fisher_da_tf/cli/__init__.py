"""The `fisher-da` command line: flags, help, and what each command prints."""
