# A first run that needs no download: a small CNN, from clean digits to digits on photos.
#   python train.py --config=demo --workdir=runs/demo
source: demo:digits
target: demo:digits_on_photos
backbone: small_cnn
finetune: all
transfer: [dan, mcc]
transfer_weight: [3, 1]
pseudo_label_weight: 0.3
steps: 300
checkpoint_every: 50
