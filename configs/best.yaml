# For fine detail, at twice the time: the recipe of `accurate`, with SigLIP 2 at its own 224 pixels.
#   python train.py --config=best --source=S --target=T --workdir=W
backbone: siglip2_base
