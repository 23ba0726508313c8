"""Each classic bug is planted in a correct agent, and must be caught under its own name."""

import re

import numpy as np
import pytest

import rlplug
from rlplug.testing import assert_conforms, random_problems
from rlplug_deep.off_policy import DDPG
from rlplug_deep.on_policy import PPO
from support import AGENTS, DEEP, EXAMPLES, FITTED, ROOT, cli, failures, mostly_slow, slow, write

STUDENTS = ROOT / "tests" / "students"
STYLES = [
    f"{file.name}:{name}"
    for file in sorted(STUDENTS.glob("*.py"))
    for name in re.findall(r"(?m)^class ([A-Z]\w+)", file.read_text())
]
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
    "noise": ("0.2 * (", "1.0 * ("),
    "policy": ("self.q[s2].max()", "self.q[s2].mean()"),
    "values": ("r + gamma *", "r + 0.9 * gamma *"),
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
    monkeypatch.setattr("rlplug.testing.exam.BUDGETS", (4000, 16_000))


@pytest.mark.parametrize("bug", BUGS)
@pytest.mark.sampled
def test_a_planted_bug_fails_its_own_check_and_no_other(bug, few_retries):
    old, new = BUGS[bug]
    assert old in CORRECT
    assert failures(write("planted.py", CORRECT.replace(old, new))) == [bug]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("q[s2].max()", "q[s2, a]", "Q[s′, a]"),
        ("q[s2].max()", "q[s2].mean()", "the mean of Q[s′]"),
        ("q[s2].max()", "q[s].max()", "the state s in place of the next state"),
        ("gamma * future", "gamma**2 * future", "the discount is applied twice"),
        ("(target - self", "(target + self", "a sign or a term is wrong"),
    ],
)
@pytest.mark.sampled
def test_a_known_mistake_is_named_from_the_values_that_it_gives(old, new, cause, few_retries):
    (detail,) = details_of_mutant("one_step", old, new).values()
    assert cause in detail.partition("Likely cause: ")[2]


@pytest.mark.parametrize(
    ("parent", "old", "new", "check"),
    [
        ("n_step", "** len(waiting)", "** (len(waiting) - 1)", "values"),
        ("n_step", "terminated or truncated", "terminated", "truncation"),
        ("monte_carlo", "terminated or truncated", "terminated", "truncation"),
        ("one_step", "== self.q[s].max()", "== self.q[s].min()", "policy"),
        slow("policy_gradient", "logits + self.rng", "self.rng", "policy"),
        slow("n_step", "self.q[s2, self.explore(s2)]", "self.q[s2, 0]", "far-reward"),
        slow("policy_gradient", "self.bonus * choice", "choice", "far-reward"),
    ],
)
@pytest.mark.sampled
def test_a_bug_of_another_algorithm_fails(parent, old, new, check, few_retries):
    assert [*details_of_mutant(parent, old, new)] == [check]


@pytest.mark.slow
def test_a_search_over_weights_is_spared_the_far_reward(few_retries):
    old, new = "bonus = 200, 0.02", "bonus, credits_steps = 200, 1.0, False"
    assert details_of_mutant("policy_gradient", old, new) == {}


def details_of_mutant(parent, old, new):
    code = (STUDENTS / f"{parent}.py").read_text()
    assert old in code
    rows = rlplug.check(write("mutant.py", code.replace(old, new))).checks
    return {row["name"]: row["detail"] for row in rows if not row["ok"]}


@pytest.mark.parametrize("style", mostly_slow(STYLES, ["styles.py:PlansAtTheEnd"]))
def test_a_correct_agent_of_another_style_passes(style):
    assert assert_conforms(f"{STUDENTS}/{style}").ok


@pytest.mark.slow
def test_an_agent_that_wavers_is_not_failed_by_the_luck_of_a_few_looks():
    assert rlplug.check(f"{STUDENTS}/styles.py:HastySarsa", seed=17).ok


@pytest.mark.slow
def test_an_average_reward_learner_passes_once_it_says_what_it_is(few_retries):
    code = (STUDENTS / "styles.py").read_text()
    assert failures(f"{STUDENTS}/styles.py:Differential") == []
    silent = write("silent.py", code.replace('objective = "average"', ""))
    with pytest.raises(AssertionError, match=r'fails discount: .*objective = "average"'):
        assert_conforms(f"{silent}:Differential")
    false = CORRECT.replace("uses_masks = True", "uses_masks, objective = True, 'average'")
    assert failures(write("false.py", false)) == ["discount"]


@pytest.mark.parametrize("gamma", random_problems.GAMMAS)
def test_the_solver_agrees_with_the_answers_that_a_random_problem_is_built_from(gamma):
    problem = random_problems.choices(np.random.default_rng(1), 3, gamma)
    values = rlplug.solve_model(problem.model, gamma).values
    ranked = problem.model.action_values(values, gamma)[problem.states]
    assert np.sort(values[problem.states]) == pytest.approx(np.linspace(-4, 4, 12))
    assert ranked.argmax(axis=1).tolist() == problem.best.tolist()
    assert np.diff(np.sort(ranked))[:, -1].min() == pytest.approx(1)


def test_the_lock_is_worth_its_one_reward_discounted_by_the_choices_that_are_left():
    problem = random_problems.lock(np.random.default_rng(1), length=5)
    values = rlplug.solve_model(problem.model, problem.gamma).values
    assert values[problem.states] == pytest.approx(problem.gamma ** np.arange(4, -1, -1))
    best = problem.model.action_values(values, problem.gamma)[problem.states].argmax(axis=1)
    assert best.tolist() == problem.best.tolist()


@pytest.mark.parametrize(("rate", "failed"), [("0.2", []), ("self.n**-0.1", ["save-restore"])])
@pytest.mark.sampled
def test_an_unsaved_attribute_fails_only_if_learning_depends_on_it(rate, failed, few_retries):
    code = CORRECT.replace("self.q = np", "self.n, self.q = 1, np").replace("0.2 *", f"{rate} *")
    assert failures(write("counts.py", code.replace("previous = r", "self.n += 1"))) == failed


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"discrete"', '"Discrete"', "observes = 'Discrete'. The choices are 'discrete'"),
        ("uses_masks = True", "objective = 'mean'", "The choices are 'discounted'"),
        ("uses_masks = True", "needs = ('modle',)", "The choices are 'model'"),
        ('("q",)', '("q")', "saved as a tuple: ('q',)"),
    ],
)
def test_a_mistyped_declaration_is_named(old, new, words):
    done = cli(f"train {write('typo.py', CORRECT.replace(old, new))} gridworld")
    assert done.exit_code == 2
    assert words in done.stderr


def test_the_command_prints_a_line_for_each_check_and_a_diagnosis(few_retries):
    write("wrong.py", CORRECT.replace(*BUGS["truncation"]))
    done = cli("check wrong.py:Q")
    assert done.exit_code == 1
    assert "FAIL  truncation" in done.stdout
    assert "Likely cause: it takes a time limit for an end" in " ".join(done.stdout.split())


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
    "agent", mostly_slow(AGENTS, [a for a in AGENTS if a not in DEEP + FITTED[1:]])
)
@pytest.mark.sampled
def test_every_built_in_agent_passes(agent):
    assert assert_conforms(agent).ok


@pytest.mark.parametrize("agent", [slow(agent) for agent in AGENTS])
def test_every_built_in_agent_passes_on_another_seed(agent):
    assert assert_conforms(agent, seed=1).ok


@pytest.mark.parametrize("name", ["hysteretic.py", "cautious.py", slow("crossq.py")])
@pytest.mark.sampled
def test_the_example_agents_pass(name):
    assert assert_conforms(EXAMPLES / name).ok


def test_a_baseline_skips_the_learning_checks_visibly():
    rows = {row["name"]: row for row in rlplug.check("random").checks}
    assert (rows["discount"]["status"], rows["discount"]["detail"]) == (
        "skip",
        "it is declared not to learn",
    )
