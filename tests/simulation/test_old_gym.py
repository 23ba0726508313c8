"""Classes that follow the interface of Gym, wholly or in part."""

import pytest

import rlplug
from support import cli, trained, write

COIN = """
import gym, numpy as np
from gym import spaces
from gym.utils import seeding

class Coin({base}):
    "Naming the coin that is shown earns 1, four times."

    saved = ("coin", "left")

    def __init__(self):
        self.observation_space, self.action_space = spaces.Discrete(2), spaces.Discrete(2)
        self.seed()

    def seed(self, seed=None):
        self.np_random = {generator}

    def reset(self):
        self.coin, self.left = self.np_random.randint(2), 4
        return {start}

    def step(self, action):
        reward, self.left = float(action == self.coin), self.left - 1
        self.coin = self.np_random.randint(2)
        return self.coin, reward, {end}
"""
USUAL = {
    "base": "gym.Env",
    "generator": "seeding.np_random(seed)[0]",
    "start": "self.coin",
    "end": "not self.left, {}",
}


def coin(**form):
    return write("coin.py", COIN.format(**USUAL | form))


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"base": ""},
        {"generator": "np.random.RandomState(seed)"},
        {"start": "self.coin, None", "end": "not self.left, False, None"},
        {"end": "not self.left, False, {}"},
    ],
    ids=str,
)
def test_it_trains_and_resumes_exactly(form):
    options = {"gamma": 1, "steps": 400, "settings": {"alpha": 0.1}, "episodes": 50}
    result, _ = trained("q-learning", coin(**form), **options)
    assert result["return"] == 4
    assert rlplug.resume(result.run, steps=500).resumed_exactly


def test_its_episodes_differ_and_repeat_under_a_seed_in_any_process():
    alone, shared = (
        trained("constant", coin(), settings={"action": 0}, episodes=100, workers=n)[0]
        for n in (1, 2)
    )
    assert alone["return"] == shared["return"] == pytest.approx(2, abs=4.5 / 10)
    assert alone.return_se == pytest.approx(1 / 10, rel=0.3)


@pytest.mark.usefixtures("searching")
def test_it_is_solved():
    assert rlplug.solve(coin(), gamma=1).optimum == pytest.approx(4)


@pytest.mark.parametrize(("limited", "value"), [(True, 1), (False, 1 - 0.5**4)])
def test_done_is_a_true_end_unless_the_info_calls_it_a_time_limit(limited, value):
    env = coin(end=f"self.left <= 0, {{'TimeLimit.truncated': {limited}}}")
    assert rlplug.train(lambda coin: coin, env, gamma=0.5).value == pytest.approx(2 * value, 1e-3)


def test_a_class_without_spaces_is_told_to_state_them():
    write("coin.py", coin().read_text().replace("self.observation_space, self.action_space", "_"))
    done = cli("train auto coin.py")
    assert (done.exit_code, "observation_space" in done.stderr) == (2, True)


WRAPPERS = """
class Halved(gym.RewardWrapper):
    def reward(self, reward):
        return reward / 2

class Flipped(gym.ObservationWrapper):
    def observation(self, coin):
        return 1 - coin

gym.register("OldCoin-v0", Coin, max_episode_steps=3)
halved, flipped = lambda: Halved(Coin()), lambda: Flipped(Coin())
limited, made = lambda: gym.wrappers.TimeLimit(Coin(), 2), lambda: gym.make("OldCoin-v0")
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("name", "total"), [("halved", 2), ("flipped", 0), ("limited", 2), ("made", 3)]
)
def test_the_wrappers_of_the_old_gym_work(name, total):
    write("coin.py", coin().read_text() + WRAPPERS)
    assert rlplug.train(lambda coin: coin, f"coin.py:{name}", gamma=1).value == total
