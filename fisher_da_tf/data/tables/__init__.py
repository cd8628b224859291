"""From a table as it comes to the vectors that a model trains on.

| Step | Files | Gives |
| --- | --- | --- |
| Parse | `csv_files` with `headers`, `excel`, `parquet`, `table.of_frame` | a `Table`: a data frame, and where its rows are written |
| Read | `reading`, with `column_types`, `cells` and `dates` | a `Domain` and its `Labels` |
| Encode | `encoding`, with `tokens` | numbers for categories, dates and text |
| Prepare | `preparing`, with `units` and `scaling` | the vectors of a `Task` |
"""  # noqa: E501
