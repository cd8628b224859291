# The paper's best system: ResNet-50 with all layers trained, adversarial loss and trace ratio.
# It is meant for GPUs. On a CPU, add --steps=300.
#   python train.py --config=paper --source=S --target=T --workdir=W
backbone: resnet50
finetune: all
pooling: average
# The two settings that today's weights need; see docs/method.md.
feature_length: 20
batch_norm: frozen
center_domains: false
fisher: trace_ratio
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
