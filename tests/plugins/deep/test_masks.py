import gymnasium
import numpy as np
import onnxruntime
import pytest
import sb3_contrib
from gymnasium import spaces

import rlplug
from rlplug_deep.on_policy import PPO
from support import StopAt, slow, trained

ENGINES = ["auto", "torch"]
SMALL = {
    "ppo": {"n_envs": 4, "n_steps": 16},
    "vpg": {"n_envs": 4, "n_steps": 16},
    "dqn": {"batch_size": 16, "buffer_size": 200, "gradient_steps": 1},
    "maskable-ppo": {"n_envs": 4, "n_steps": 16},
}
BOTH = [(agent, engine) for agent in ("ppo", "vpg", "dqn") for engine in ENGINES]


class Cards(gymnasium.Env):
    """Two draws. A card pays its number, and is then gone: 3 + 2 is the best, and 3 + 3 cheats."""

    observation_space, action_space = spaces.MultiBinary(4), spaces.Discrete(4)
    metadata = {"gamma": 1.0}  # noqa: RUF012
    saved = ("held", "draws")

    def __init__(self, strict=True):
        self.strict = strict

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.held, self.draws = np.ones(4, np.int8), 0
        return self.held.copy(), {}

    def step(self, action):
        assert self.held[action] or not self.strict, "the card is gone"
        self.held[action], self.draws = 0, self.draws + 1
        return self.held.copy(), float(action), self.draws == 2, False, {}

    def action_masks(self):
        assert self.draws < 2, "the game is over"
        return self.held > 0


class Rooks(gymnasium.Env):
    """Of 49 squares, a diagonal is legal. No mask for each coordinate could say so."""

    observation_space = spaces.Discrete(7)
    action_space = spaces.MultiDiscrete([7, 7], start=[1, 1])
    metadata = {"gamma": 0.5, "max_episode_steps": 5}  # noqa: RUF012
    saved = ("total",)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal()

    def deal(self):
        self.total = int(self.np_random.integers(7))
        legal = np.add.outer(range(7), range(7)).ravel() % 7 == self.total
        return self.total, {"action_mask": legal}

    def step(self, action):
        assert (action - 1).sum() % 7 == self.total, "the square is not legal"
        seen, info = self.deal()
        return seen, float(action[0]), False, False, info


class Lock(gymnasium.Env):
    """Every legal step costs 1, so that at γ = ½ it is worth −2. An untried action looks better."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)
    metadata = {"gamma": 0.5, "max_episode_steps": 3}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = 0
        return 0, {}

    def step(self, action):
        self.side = 1 - self.side
        return self.side, -1.0, False, False, {}

    def action_masks(self):
        return np.arange(2) == self.side


@pytest.mark.parametrize(
    ("agent", "engine"), [case if "auto" in case else slow(*case) for case in BOTH]
)
def test_it_learns_the_best_legal_play(agent, engine):
    result, run = trained(agent, Cards, steps=8000, episodes=50, settings={"engine": engine})
    # The second best pair pays 4.
    assert 4.5 < result["return"] <= 5
    assert run.predict(np.ones(4, np.int8)) in Cards.action_space


@pytest.mark.parametrize(("agent", "engine"), [*BOTH, ("maskable-ppo", "torch")])
def test_nothing_illegal_is_played_and_a_resumed_run_is_the_same(agent, engine):
    settings = SMALL[agent] | {"engine": engine, "persistence": 0.5}
    options = {"steps": 600, "eval_every": 200, "episodes": 2, "settings": settings}
    whole = rlplug.train(agent, Rooks, **options)
    with pytest.raises(rlplug.Interrupted):
        rlplug.train(agent, Rooks, out="parts", plugins=[StopAt(1)], **options)
    resumed = rlplug.resume("parts")
    assert (resumed.fingerprint, resumed.resumed_exactly) == (whole.fingerprint, True)
    masks = np.random.default_rng(0).random((7, 49)) < 0.3
    chances = rlplug.load("parts").probabilities(np.arange(7), masks)
    assert (chances * masks).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("engine", ENGINES)
def test_dqns_target_is_the_best_legal_value_also_after_a_cut(engine):
    settings = {"engine": engine, "normalize_reward": False, "optimism": 5, "net_arch": []}
    settings |= {"learning_rate": "linear:0.2:0", "tau": 1, "gradient_steps": 2, "batch_size": 32}
    agent = trained("dqn", Lock, steps=1600, settings=settings)[1].agent
    values = agent.model.q_net(agent.tensor(np.arange(2))).detach().numpy()
    assert values.diagonal() == pytest.approx([-2, -2], abs=0.1)


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_an_onnx_file_takes_the_mask(agent):
    result, _ = trained(agent, Cards, steps=64, settings=SMALL[agent])
    rlplug.export(result.run, "policy.onnx")
    given = {"observation": np.ones((4, 4), np.int8), "mask": np.eye(4, dtype=bool)}
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(None, given)
    assert actions.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("agent", ["ppo", "vpg"])
def test_a_zip_takes_the_mask(agent):
    result, _ = trained(agent, Cards, steps=64, settings=SMALL[agent])
    assert "MaskablePPO" in rlplug.export(result.run, "policy.zip")["notes"]
    model = sb3_contrib.MaskablePPO.load("policy.zip")
    assert model.predict(np.ones((4, 4)), action_masks=np.eye(4))[0].tolist() == [0, 1, 2, 3]


def test_a_run_from_before_the_option_learns_what_illegal_actions_do():
    then = {"masks": PPO.Config.upgraded({}, 2)["masks"]}
    result, _ = trained("ppo", Cards, steps=8000, settings=then, env_settings={"strict": False})
    assert result["return"] > 5


def test_holding_an_action_is_refused():
    with pytest.raises(rlplug.InputError, match="may become illegal"):
        rlplug.train("ppo", Cards, settings={"hold": 2})


class OwnPolicy(PPO):
    def policy(self, rng):
        return lambda observations: np.full(len(observations), 3)


def test_a_subclass_with_its_own_policy_is_given_no_masks():
    result, _ = trained(OwnPolicy, Cards, steps=1, env_settings={"strict": False})
    assert result["return"] == 6
