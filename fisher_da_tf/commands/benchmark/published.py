"""The accuracies, in percent, of Tables 1 to 3 of "Fisher Deep Domain Adaptation"."""

from fisher_da_tf.commands.benchmark.tasks import NamedTask, domain_name

_INITIALS = {
    **{"amazon": "A", "webcam": "W", "dslr": "D"},
    **{"art": "Ar", "clipart": "C", "product": "P", "real world": "R", "real_world": "R"},
}
_OFFICE_31_TASKS = "AW AD WA WD DA DW"
_OFFICE_31 = {
    "source": "65.53 72.39 58.25 98.09 60.24 93.65",
    "coral": "71.38 77.11 62.71 99.20 63.70 97.30",
    "mmd": "85.28 83.13 63.74 99.20 64.48 97.61",
    "adversarial": "85.28 82.63 61.43 99.50 64.80 97.48",
    "dan": "80.5 78.6 62.8 99.6 63.6 97.1",
    "jan": "86.0 85.1 70.7 99.8 69.2 97.4",
    "mada": "90.0 87.8 66.4 99.6 70.3 97.4",
    "source+td": "72.58 84.44 59.18 99.60 62.67 97.99",
    "coral+td": "77.92 83.84 62.50 99.90 63.06 98.74",
    "mmd+td": "93.21 88.76 64.15 99.90 67.23 97.80",
    "adversarial+td": "93.14 89.16 67.64 99.80 71.60 98.24",
    "source+tr": "72.01 83.53 60.63 100.00 61.52 98.99",
    "coral+tr": "77.74 84.94 61.79 99.90 63.88 98.49",
    "mmd+tr": "93.46 87.85 65.83 100.00 66.86 97.80",
    "adversarial+tr": "92.77 90.06 69.90 99.80 71.42 98.55",
    # Table 3 has the first task alone.
    "adversarial, no entropy": "85.28",
    "adversarial, with entropy": "90.19",
    "adversarial+td, no entropy": "91.70",
    "adversarial+td, with entropy": "93.14",
    "adversarial+tr, no entropy": "90.69",
    "adversarial+tr, with entropy": "92.77",
}
_OFFICE_HOME_TASKS = "ArC ArP ArR CAr CP CR PAr PC PR RAr RC RP"
_OFFICE_HOME = {
    "source": "36.39 59.34 70.19 40.94 54.04 57.03 44.89 30.00 68.63 60.55 39.62 72.73",
    "coral": "41.16 62.45 71.61 47.01 58.35 61.18 48.56 36.68 70.40 62.92 43.10 72.76",
    "mmd": "41.95 62.15 71.64 46.23 59.54 61.69 46.66 38.55 70.05 61.99 47.22 74.49",
    "adversarial": "43.97 60.05 70.34 46.70 57.31 59.73 45.94 43.33 69.34 62.11 52.92 75.34",
    "source+td": "40.77 62.15 71.12 41.74 58.63 60.86 49.13 37.22 70.08 64.44 37.06 72.29",
    "coral+td": "39.79 61.87 70.90 47.28 58.04 60.86 48.48 35.95 70.20 64.38 40.54 73.10",
    "mmd+td": "43.91 66.92 74.73 52.84 64.95 66.35 53.05 43.26 73.48 68.21 52.62 79.53",
    "adversarial+td": "49.86 66.40 73.80 55.79 65.97 65.94 55.54 48.80 73.70 69.86 57.87 80.77",
    "source+tr": "39.51 64.83 74.52 45.12 62.31 61.28 42.97 30.63 73.16 64.61 41.18 77.62",
    "coral+tr": "41.27 64.63 73.95 47.14 61.23 61.37 45.49 36.95 73.90 64.96 44.17 76.98",
    "mmd+tr": "44.72 67.08 74.18 52.68 65.43 66.73 52.64 44.09 73.05 69.06 52.92 79.06",
    "adversarial+tr": "49.62 65.50 73.80 56.24 63.37 67.25 56.10 47.87 73.19 67.90 58.35 80.82",
}
_FIGURES = {
    (row, task): float(figure)
    for tasks, table in ((_OFFICE_31_TASKS, _OFFICE_31), (_OFFICE_HOME_TASKS, _OFFICE_HOME))
    for row, figures in table.items()
    for task, figure in zip(tasks.split(), figures.split(), strict=False)
}


def published(row: str, task: NamedTask) -> float | None:
    """Returns the paper's accuracy for a method or an ablation's variant, if it gives one."""
    if task.source_classes or task.target_classes:
        return None
    initials = (
        _INITIALS.get(domain_name(path).lower(), "?") for path in (*task.sources, *task.targets)
    )
    return _FIGURES.get((row, "".join(initials)))
