# A first run that needs no download: a small CNN, from clean digits to digits on photos.
#   python train.py --config=demo --workdir=runs/demo
source: demo:digits
target: demo:digits_on_photos
backbone: small_cnn
finetune: all
learning_rate: 3e-3
steps: 400
checkpoint_every: 50
