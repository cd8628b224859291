"""A reader for each way that a domain can be given. `reading.read_domain` chooses among them.

| Input | Reader | Helped by |
| --- | --- | --- |
| a folder of images | `folders` | `metadata` |
| a list or CSV of images | `lists` | `text_files`, `locating`, `id_columns`, `label_columns` |
| a CSV, Excel or Parquet table | the package `data.tables` | `text_files` |
| a data frame, an array or image paths | `memory` | `data.tables`, `arrays` |
| an .npz file | `arrays` | |
| `tfds:NAME` | `tfds` | |
| `demo:NAME` | `demo` | |
| the file of `--target_labels` | `answers` | `entries`, `following`, `spellings` |
| the file of `--source_labels` | `corrections` | `entries`, `finding`, `spellings` |
"""
