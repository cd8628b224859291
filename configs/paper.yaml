# The paper's best system: ResNet-50 with all layers trained, adversarial loss and trace ratio.
# Only the choice of checkpoint is ours, because it uses no target label. It is meant for GPUs.
#   python train.py --config=paper --source=S --target=T --workdir=W
backbone: resnet50_paper
finetune: all
pooling: average
feature_length: none
batch_norm: batch
views: ten_crop
center_domains: false
fisher: trace_ratio
fisher_weight: 1
entropy_weight: 0.1
transfer: adversarial
transfer_weight: 1
pseudo_label_weight: 0
class_shares: source
balance_source: 0
max_gradient_norm: none
steps: 12004
batch_size: 36
learning_rate: 1e-3
checkpoint_every: 500
patience: 2500
