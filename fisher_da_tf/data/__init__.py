"""Reads the user's data, and turns it into training batches.

Start reading at `readers/reading.py`: `read_domain` takes whatever was given as `--source` or
`--target`, and returns a `Domain` (the examples) and its `Labels`. Then come:

1. `classes.py`, which numbers the source's classes and matches other labels to them by name.
2. `task.py`, which joins the `Sources` and the target in a `Task`: all that training may see.
   For a table, `tables/preparing.py` encodes its text and fills in its gaps.
3. `images/extraction.py`, which runs each image through a backbone once, and keeps the result in
   the cache of `cache.py`.
4. `batches.py`, which draws the training batches of `fisher-da train`.

`pairing.py` stands alone. It holds `pair_domains`, for those who call `FisherDA.fit` themselves.
"""
