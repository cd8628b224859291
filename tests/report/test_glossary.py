from fisher_da_tf.assessment.validators import VALIDATORS
from fisher_da_tf.core import criteria
from fisher_da_tf.report import glossary


def test_every_built_in_criterion_and_validator_is_explained():
    kinds = [kind for kind in vars(criteria).values() if isinstance(kind, type)]
    built_in = {k.__name__.lower() for k in kinds if criteria.TransferCriterion in k.__mro__[1:]}
    assert "mcc" in built_in and built_in <= glossary.LOSSES.keys()
    assert len({validator.meaning for validator in VALIDATORS.values()}) == len(VALIDATORS)
