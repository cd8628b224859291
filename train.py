"""Runs `fisher-da train` from a checkout. `--help` lists the common flags, `--helpfull` all."""

import sys

from fisher_da_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
