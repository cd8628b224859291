# The default: a frozen ResNet-50, whose features are computed once. Minutes on a laptop.
#   python train.py --source=S --target=T --workdir=W
# Its values are the defaults that --help shows.
backbone: resnet50
finetune: none
