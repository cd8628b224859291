"""The public names. `__init__.py` imports each from here on first use."""

from .adaptation.committee import Committee as Committee
from .adaptation.discriminant import Discriminant as Discriminant
from .adaptation.guided.teacher import Guided as Guided
from .adaptation.teacher import Lesson as Lesson
from .adaptation.teacher import Teacher as Teacher
from .commands.estimator import AdaptiveClassifier as AdaptiveClassifier
from .commands.label import label as label
from .commands.loading import load as load
from .commands.train import train as train
from .core.batch import Batch as Batch
from .core.criteria import CDAN as CDAN
from .core.criteria import CORAL as CORAL
from .core.criteria import DAN as DAN
from .core.criteria import JAN as JAN
from .core.criteria import MADA as MADA
from .core.criteria import MCC as MCC
from .core.criteria import MMD as MMD
from .core.criteria import Adversarial as Adversarial
from .core.criteria import TransferCriterion as TransferCriterion
from .core.layers import FisherCenters as FisherCenters
from .core.layers import GradientReversal as GradientReversal
from .core.losses import between_scatter as between_scatter
from .core.losses import class_confusion as class_confusion
from .core.losses import coral as coral
from .core.losses import entropy as entropy
from .core.losses import joint_mmd as joint_mmd
from .core.losses import mmd as mmd
from .core.losses import trace_difference as trace_difference
from .core.losses import trace_ratio as trace_ratio
from .core.losses import within_scatter as within_scatter
from .core.model import FisherDA as FisherDA
from .core.optimizer import InversePowerDecay as InversePowerDecay
from .core.optimizer import PaperSGD as PaperSGD
from .data.pairing import pair_domains as pair_domains
from .errors import UserError as UserError
from .examples import Examples as Examples
from .serving.classifier import Classifier as Classifier
from .serving.classifier import Predictions as Predictions
from .serving.saved_model import export_saved_model as export_saved_model

__version__: str
