# The tasks of the study of --refine. docs/results.md has the command.
A→W:
  source: office31/amazon
  target: office31/webcam
W→A:
  source: office31/webcam
  target: office31/amazon
waste lab→web:
  source: waste/lab
  target: waste/web
solar mono→poly:
  source: solar/mono
  target: solar/poly
