"""Each classic bug is planted in a correct agent, and must be caught under its own name."""

import numpy as np
import pytest

import rlplug
from rlplug.testing import assert_conforms
from rlplug_deep.off_policy import DDPG
from rlplug_deep.on_policy import PPO
from support import AGENTS, DEEP, EXAMPLES, cli, failures, mostly_slow, slow, write

CORRECT = """
import numpy as np
import rlplug

class Q(rlplug.Agent):
    observes = acts = "discrete"
    uses_masks = True
    saved = ("q",)

    def setup(self):
        self.q = np.zeros((self.task.observation_space.n, self.task.action_space.n))

    def learn(self, budget):
        env, gamma, previous = self.task.make_env(), self.task.gamma, 0.0
        spare = self.task.make_env(1)

        def act(s):
            legal = env.action_masks()
            legal = np.arange(self.q.shape[1]) if legal is None else np.flatnonzero(legal)
            explore = self.rng.random() < 0.3
            return self.rng.choice(legal) if explore else legal[self.q[s, legal].argmax()]

        for s, a, r, s2, terminated, truncated in budget.transitions(env, act):
            future = 0.0 if terminated else self.q[s2].max()
            self.q[s, a] += 0.2 * (r + gamma * future - self.q[s, a])
            previous = r

    def policy(self, rng):
        def act(seen, masks):
            return np.where(True if masks is None else masks, self.q[seen], -np.inf).argmax(axis=1)

        return act
"""
BUGS = {
    "truncation": ("if terminated else", "if terminated or truncated else"),
    "termination": ("0.0 if terminated else ", ""),
    "discount": ("self.task.gamma", "0.99"),
    "reward-sign": ("(r + gamma", "(-r + gamma"),
    "reward-step": ("(r + gamma", "(previous + gamma"),
    "observation": ("self.q[seen]", "self.q[0 * seen]"),
    "exploration": ("< 0.3", "< 0.0"),
    "masks": ("legal = env.action_masks()", "legal = None"),
    "seeding": ("self.rng.random()", "np.random.default_rng().random()"),
    "save-restore": ('("q",)', "()"),
    "evaluation": (
        "    def policy(self, rng):\n",
        "    def policy(self, rng):\n        self.q *= 0.5\n",
    ),
    "budget": ("previous = r\n", "previous = r\n            spare.reset(), spare.step(1)\n"),
    "runs": ("self.rng.choice(legal)", "self.rng.choice(legal) + 1"),
}


@pytest.fixture
def few_retries(monkeypatch):
    monkeypatch.setattr("rlplug.testing.agent_checks.BUDGETS", (4000, 16_000))


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_fails_its_own_check_and_no_other(bug, few_retries):
    old, new = BUGS[bug]
    assert old in CORRECT
    assert failures(write("planted.py", CORRECT.replace(old, new))) == [bug]


@pytest.mark.parametrize(("rate", "failed"), [("0.2", []), ("self.n**-0.1", ["save-restore"])])
def test_an_unsaved_attribute_fails_only_if_learning_depends_on_it(rate, failed, few_retries):
    code = CORRECT.replace("self.q = np", "self.n, self.q = 1, np").replace("0.2 *", f"{rate} *")
    assert failures(write("counts.py", code.replace("previous = r", "self.n += 1"))) == failed


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"discrete"', '"Discrete"', "observes = 'Discrete'. The choices are 'discrete'"),
        ("uses_masks = True", "needs = ('modle',)", "The choices are 'model'"),
        ('("q",)', '("q")', "saved as a tuple: ('q',)"),
    ],
)
def test_a_mistyped_declaration_is_named(old, new, words):
    done = cli(f"train {write('typo.py', CORRECT.replace(old, new))} gridworld")
    assert done.exit_code == 2
    assert words in done.stderr


def test_the_command_prints_a_line_for_each_check_and_a_diagnosis(few_retries):
    write("right.py", CORRECT)
    write("wrong.py", CORRECT.replace(*BUGS["truncation"]))
    assert cli("check right.py").exit_code == 0
    done = cli("check wrong.py:Q")
    assert done.exit_code == 1
    assert "FAIL  truncation" in done.stdout
    assert "takes a time limit for an end" in done.stdout


class Unscaled(DDPG):
    def policy(self, rng):
        return lambda observations: self.best_actions(observations)


class Raw(rlplug.Agent):
    """Forgets that its actions count from −1."""

    learns = False

    def policy(self, rng):
        return lambda observations: np.ones(len(observations), int)


def test_an_action_outside_the_space_is_caught():
    assert failures(Raw) == ["legal-actions"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "settings", "bug"),
    [
        (Unscaled, {}, "action-scale"),
        (DDPG, {"noise_std": 0}, "exploration"),
        (PPO, {"train_gamma": 0.99}, "discount"),
    ],
)
def test_a_bug_in_a_deep_agent_is_caught(agent, settings, bug, few_retries):
    assert failures(agent, settings=settings) == [bug]


@pytest.mark.parametrize(
    "agent", mostly_slow(AGENTS, [*(a for a in AGENTS if a not in DEEP), "a2c"])
)
def test_every_built_in_agent_passes(agent):
    assert assert_conforms(agent).ok


@pytest.mark.parametrize("agent", [slow(agent) for agent in AGENTS])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_built_in_agent_passes_on_other_seeds(agent, seed):
    assert assert_conforms(agent, seed=seed).ok


@pytest.mark.parametrize("name", ["hysteretic.py", "cautious.py", slow("crossq.py")])
def test_the_example_agents_pass(name):
    assert assert_conforms(EXAMPLES / name).ok


def test_a_baseline_skips_the_learning_checks_visibly():
    rows = {row["name"]: row for row in rlplug.check("random").checks}
    assert (rows["discount"]["status"], rows["discount"]["detail"]) == (
        "skip",
        "it is declared not to learn",
    )
