"""A loss of your own: a mirrored photo should get the mirror image of the teacher's prediction.

udapart run --config configs/consistency_loss.py --photos DIR --out runs/consistency
"""

import jax

from udapart_jax import Term, Total
from udapart_jax.parts import mirror_table


def mirror_consistency(context):
    photos, twins = context.batch["photos"], mirror_table(context.parts)[: len(context.parts)]
    taught = jax.nn.softmax(context.teacher(photos["pixels"], photos.get("encoded")).logits)
    # Without `encoded`, the new pixels go through the backbone.
    mirrored = context.model(photos["pixels"][:, :, ::-1], keys=photos["keys"]).logits
    errors = -(taught[:, :, ::-1, twins] * jax.nn.log_softmax(mirrored)).sum(axis=-1)
    ramp = context.step / context.steps
    return Total(ramp * errors.sum(), errors.size, {"error": errors.mean()})


LOSSES = {"mirror": Term(mirror_consistency, weight=0.5, teacher=True)}
