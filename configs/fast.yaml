# The recipe of `accurate` on a frozen ResNet-50: quicker and smaller, but less accurate.
#   python train.py --config=fast --source=S --target=T --workdir=W
backbone: resnet50
