import pytest

import rlplug
from rlplug.registry.agents import find_agent
from rlplug.registry.discovery import discover
from support import AGENTS, ENVS, cli, cli_json


def test_a_refusal_says_why_and_what_would_fit():
    error = cli("train ddpg gridworld").stderr
    assert "ddpg needs continuous actions, but gridworld has Discrete(4)." in error
    assert "Agents that fit: auto, q-learning, sarsa, ppo" in error
    assert "rlplug list agents --for gridworld" in error


def test_a_refusal_gives_every_reason():
    error = cli("train policy-iteration swimmer").stderr
    assert all(
        reason in error for reason in ("discrete observations", "discrete actions", "finite model")
    )


def test_matching_looks_at_the_environment_as_it_is_built():
    def fitting(size):
        return {
            row["name"]
            for row in cli_json(f"list agents --for ising --env-set size={size}")["agents"]
        }

    assert {"q-learning", "value-iteration"} <= fitting(3)
    assert fitting(3) - fitting(4) == {"policy-iteration"}
    assert "q-learning" not in fitting(64)
    assert "ppo" in fitting(64)


@pytest.mark.parametrize("env", ENVS)
def test_the_matrix_from_declarations_is_the_real_one(env):
    declared = {agent for agent, row in rlplug.list("matrix")["matrix"].items() if not row[env]}
    assert declared == {row["name"] for row in rlplug.list("agents", fitting=env)["agents"]}


@pytest.mark.parametrize("name", AGENTS)
def test_an_agents_entry_says_what_its_class_does(name):
    source = find_agent(discover(), name)
    kind, needs = source.load(), source.needs
    assert (kind.observes, kind.acts, kind.needs) == (needs.observes, needs.acts, needs.needs)
    assert all(option["help"] for option in rlplug.info(name)["options"])
