"""pomdp-py's POMCP on the tables of a model, with each draw as cheap as Python can make it."""

import random
from itertools import accumulate

import pomdp_py
import scipy.sparse


def _named(base, count):
    """Return `count` instances of one of pomdp-py's classes, each equal only to itself."""

    class Item(base):
        def __init__(self, number):
            self.number = number

        def __hash__(self):
            return self.number

        def __eq__(self, other):
            return self is other

        def __deepcopy__(self, _):
            return self

    return [Item(number) for number in range(count)]


def _rows(matrices, items):
    def rows(matrix):
        lists = scipy.sparse.lil_array(matrix)
        pairs = zip(lists.rows, lists.data, strict=True)
        return [([items[i] for i in columns], list(accumulate(p))) for columns, p in pairs]

    return [rows(matrix) for matrix in matrices]


def _draw(row):
    items, totals = row
    return items[0] if len(items) == 1 else random.choices(items, cum_weights=totals)[0]


def pomcp(model, simulations, depth):
    """Return a call that plans once from the initial belief, and gives each action's mean."""
    states = _named(pomdp_py.State, model.n_states)
    actions = _named(pomdp_py.Action, model.n_actions)
    moves = _rows(model.transitions, states)
    signals = _rows(model.emissions, _named(pomdp_py.Observation, model.n_observations))
    rewards = model.rewards.tolist()

    class Simulator(pomdp_py.BlackboxModel):
        def sample(self, state, action):
            after = _draw(moves[action.number][state.number])
            seen = _draw(signals[action.number][after.number])
            return after, seen, rewards[state.number][action.number], 1

    class Rollout(pomdp_py.RolloutPolicy):
        def rollout(self, state, history=None):
            return random.choice(actions)

        def get_all_actions(self, state=None, history=None):
            return actions

    def plan():
        random.seed(0)
        belief = pomdp_py.Particles(random.choices(states, model.initial.tolist(), k=1000))
        agent = pomdp_py.Agent(belief, Rollout(), blackbox_model=Simulator())
        pomdp_py.POMCP(
            max_depth=depth - 1,
            planning_time=-1,
            num_sims=simulations,
            discount_factor=model.discount,
            exploration_const=float(model.rewards.max() - model.rewards.min()),
            rollout_policy=agent.policy_model,
        ).plan(agent)
        return [agent.tree[action].value for action in actions]

    return plan
