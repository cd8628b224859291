# The recipe of `fast` on a frozen DINOv2-base, at about six times the cost.
#   python train.py --config=accurate --source=S --target=T --workdir=W
backbone: dinov2_base
finetune: none
