# The most accurate recipe that we have: that of `fast` on a frozen SigLIP 2.
#   python train.py --config=best --source=S --target=T --workdir=W
backbone: siglip2_base
