# Of Office-31's classes, the source has the first 10, and the target those and the last 11.
#   fisher-da benchmark --tasks=benchmarks/tasks/office31_open.yaml --data=DATA --workdir=open
amazon→dslr:
  source: office31/amazon
  target: office31/dslr
  unknown: other
  source_classes: &source [
    back_pack, bike, bike_helmet, bookcase, bottle, calculator, desk_chair, desk_lamp,
    desktop_computer, file_cabinet
  ]
  target_classes: &target [
    back_pack, bike, bike_helmet, bookcase, bottle, calculator, desk_chair, desk_lamp,
    desktop_computer, file_cabinet, phone, printer, projector, punchers, ring_binder, ruler,
    scissors, speaker, stapler, tape_dispenser, trash_can
  ]
amazon→webcam:
  source: office31/amazon
  target: office31/webcam
  unknown: other
  source_classes: *source
  target_classes: *target
dslr→amazon:
  source: office31/dslr
  target: office31/amazon
  unknown: other
  source_classes: *source
  target_classes: *target
dslr→webcam:
  source: office31/dslr
  target: office31/webcam
  unknown: other
  source_classes: *source
  target_classes: *target
webcam→amazon:
  source: office31/webcam
  target: office31/amazon
  unknown: other
  source_classes: *source
  target_classes: *target
webcam→dslr:
  source: office31/webcam
  target: office31/dslr
  unknown: other
  source_classes: *source
  target_classes: *target
