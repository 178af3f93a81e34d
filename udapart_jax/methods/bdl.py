"""Bidirectional learning (Li et al., 2019).

Each loop trains a translator with the segmenter's help. The segmenter then learns from translated
renders: for one round adversarially, and for another with self-training as well.
"""

from functools import partial

import numpy as np

from udapart_jax.matching.pseudo_labels import above, thresholds
from udapart_jax.methods import adversarial, source_only, translator
from udapart_jax.methods.rounds import Round
from udapart_jax.methods.subjects import Subjects, likeliest
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import labelled
from udapart_jax.training.terms import Term


def phase(turn: Round) -> Phase:
    config, subjects = turn.material.config, Subjects.of(turn.material, turn.network)
    loop, self_training = divmod(turn.number, 2)
    learnt = turn.aside(f"translator-{loop + 1}", partial(translator.phase, turn, subjects.crops))
    repaint = partial(
        translator.repainted, weights=learnt["translator"], settings=config.translator
    )
    terms = source_only.terms(turn.material) | {"adversarial": adversarial.term(config.adversarial)}
    found = subjects.judged(likeliest, turn.trained) if self_training else {}
    if found:
        least = np.minimum(thresholds(**found, percentile=50), config.bdl.threshold)
        found["labels"] = above(**found, least=least)
        terms["photos"] = Term(labelled("photos"), subjects.trust)
    domains = source_only.domains(turn, repaint=repaint) | {"photos": subjects.domain(**found)}
    return turn.phase(domains, terms)
