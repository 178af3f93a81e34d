"""Adaptation runs in rounds, which share one optimiser and `joint.steps` steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from udapart_jax.evaluation.exhibits import Exhibit
from udapart_jax.inference.network import Network
from udapart_jax.methods.material import Material
from udapart_jax.parallel import Tree
from udapart_jax.training.feed import Domain
from udapart_jax.training.loop import Phase
from udapart_jax.training.optimisers import make_optimiser
from udapart_jax.training.step import Objective
from udapart_jax.training.terms import Term


@dataclass(frozen=True)
class Round:
    material: Material
    network: Network
    trained: Tree  # the weights that it starts from
    number: int
    count: int
    span: range  # the steps of all the rounds
    # Trains something other than the segmenter, once for each name, and gives its terms' weights.
    aside: Callable[[str, Callable[[], Phase]], Tree]
    show: Callable[[str, Callable[[], Exhibit]], None] = lambda *_: None  # in the report

    @property
    def steps(self) -> range:
        start, stop = (len(self.span) * n // self.count for n in (self.number, self.number + 1))
        return self.span[start:stop]

    def phase(
        self,
        domains: Mapping[str, Domain],
        terms: Mapping[str, Term],
        unseen: tuple[str, ...] = (),
        teacher_decay: float | None = None,
    ) -> Phase:
        """With the user's own losses added."""
        config, own = self.material.config, self.material.plugins.losses
        weighted = {name: term._replace(weight=config.losses[name]) for name, term in own.items()}
        objective = Objective(
            {**terms, **{f"losses.{name}": term for name, term in weighted.items()}},
            make_optimiser(config.joint, len(self.span)),
            self.span,
            () if own else unseen,
            config.joint.teacher_decay if teacher_decay is None else teacher_decay,
        )
        fixed = {"frozen": self.network.frozen_variables()} if own else {}
        return Phase("joint", self.steps, domains, objective, fixed)
