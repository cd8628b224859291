"""Runs `fisher-da train` from a checkout. `--help` lists the flags."""

import sys

from fisher_da_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
