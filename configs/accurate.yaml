# The default: a frozen SigLIP 2 at 160 pixels, whose features are computed once.
#   python train.py --source=S --target=T --workdir=W
# It changes nothing: its values are the defaults that --help shows.
