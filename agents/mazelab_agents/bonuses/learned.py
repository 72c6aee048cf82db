"""What the bonuses that train a network share."""

from mazelab_agents.bonuses.base import Bonus
from mazelab_agents.core.protocols import Team
from mazelab_agents.networks.optimizer import Optimizer


class LearnedBonus(Bonus):
    """Its network's gradients are averaged over the run's learners."""

    optimizer: Optimizer

    def join(self, team: Team) -> None:
        super().join(team)
        self.optimizer.team = team
