"""A reader for each way that a domain can be given. `reading.read_domain` chooses among them.

| Input | Reader | Helped by |
| --- | --- | --- |
| a folder of images | `folders` | `metadata` |
| a list or CSV of images | `lists` | `tables`, `locating`, `id_columns`, `label_columns` |
| a CSV of features | `vectors`, then `features` | `tables`, `cells` |
| Parquet, or a data frame | `frames`, then `features` | `cells` |
| an .npz file | `arrays` | |
| `tfds:NAME` | `tfds` | |
| `demo:NAME` | `demo` | |
| the file of `--target_labels` | `answers` | `tables`, `finding` |
"""
