# The most accurate recipe that we have: that of `accurate`, with SigLIP 2 at its own 224 pixels.
#   python train.py --config=best --source=S --target=T --workdir=W
backbone: siglip2_base
