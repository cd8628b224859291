"""What it takes for several replicas to make the same update as one.

Every replica gathers the whole batch and computes the whole loss. Their gradients are summed, so
the training step divides that loss by the number of replicas, once.
"""

from collections.abc import Sequence

import tensorflow as tf

from fisher_da_tf.core.losses import Tensor


def count() -> int:
    """Returns the number of replicas that run the current step; 1 outside a step."""
    context = tf.distribute.get_replica_context()
    return 1 if context is None else context.num_replicas_in_sync


def gather(rows: Tensor) -> Tensor:
    """Joins the rows of all replicas. Gradients flow back to each."""
    if count() == 1:
        return rows
    # A worker refuses to gather a tensor that is on no device yet, such as an input.
    gathered = tf.distribute.get_replica_context().all_gather(tf.identity(rows), axis=0)
    return tf.ensure_shape(gathered, (None, *rows.shape[1:]))


def share(rows: Tensor) -> Tensor:
    """Deals gathered rows out again, so that a metric counts each once."""
    if count() == 1:
        return rows
    return rows[tf.distribute.get_replica_context().replica_id_in_sync_group :: count()]


def overflowing_together(gradients: Sequence[Tensor]) -> list[Tensor]:
    """Makes every replica's gradients non-finite if any one's are.

    Loss scaling looks at one replica's alone, before they are summed. So it would apply another's
    overflow, or skip a step that the others wait in.
    """
    if count() == 1:
        return list(gradients)
    values = (x.values if isinstance(x, tf.IndexedSlices) else x for x in gradients)
    is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(x)) for x in values])
    own = tf.where(is_finite, 0.0, float("nan"))
    anywhere = tf.distribute.get_replica_context().all_reduce("SUM", own)
    first = tf.convert_to_tensor(gradients[0])
    return [first + tf.cast(anywhere, first.dtype), *gradients[1:]]
