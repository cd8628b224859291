# Of Office-31's classes, the source has the first 20, and the target the first 10 and the last 11.
#   fisher-da benchmark --tasks=benchmarks/tasks/office31_universal.yaml --data=DATA --workdir=universal
amazon→dslr:
  source: office31/amazon
  target: office31/dslr
  unknown: other
  source_classes: &source [
    back_pack, bike, bike_helmet, bookcase, bottle, calculator, desk_chair, desk_lamp,
    desktop_computer, file_cabinet, headphones, keyboard, laptop_computer, letter_tray,
    mobile_phone, monitor, mouse, mug, paper_notebook, pen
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
