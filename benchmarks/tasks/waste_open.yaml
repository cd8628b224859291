# A target with three materials that the source lacks, with and without the answer "other".
#   fisher-da benchmark --tasks=benchmarks/tasks/waste_open.yaml --data=DATA --workdir=waste_open
with unknown:
  source: waste/lab
  target: [waste/web, waste/web_other]
  unknown: other
without:
  source: waste/lab
  target: [waste/web, waste/web_other]
