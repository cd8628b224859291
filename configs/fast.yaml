# The default: a frozen ResNet-50, whose features are computed once. Minutes on a laptop.
#   python train.py --source=S --target=T --workdir=W
# It changes nothing: its values are the defaults that --help shows.
