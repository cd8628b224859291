# Office-31, with each domain as the target of the other two.
#   fisher-da benchmark --tasks=benchmarks/tasks/office31_two_sources.yaml --data=OFFICE31 --workdir=two
A,D→W:
  source: [amazon, dslr]
  target: webcam
A,W→D:
  source: [amazon, webcam]
  target: dslr
D,W→A:
  source: [dslr, webcam]
  target: amazon
