"""Machines that lack a run's device, or torch."""

import json

import pytest
import torch

import rlplug
from rlplug_deep import adapter
from support import DEEP, python

ABSENT = f"cuda:{torch.cuda.device_count()}"
SMALL = {"steps": 16, "episodes": 2, "eval_every": 0, "gamma": 0.5}


@pytest.mark.parametrize("agent", DEEP)
@pytest.mark.parametrize("device", [ABSENT, "gpu"])
def test_a_new_run_is_refused_a_device_that_is_missing(agent, device):
    env = "CartPole-v1" if agent in ("dqn", "qr-dqn", "maskable-ppo") else "swimmer"
    with pytest.raises(rlplug.InputError, match=f"cannot use the device '{device}'.*device=cpu"):
        rlplug.train(agent, env, settings={"device": device})


@pytest.mark.filterwarnings("error:`n_steps")
@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_a_run_from_another_device_opens_on_the_cpu(agent, monkeypatch, caplog):
    with monkeypatch.context() as there:
        there.setattr(adapter.SB3Agent, "begin", lambda _: None)
        settings = {"device": ABSENT, "n_envs": 2, "n_steps": 4}
        then = rlplug.train(agent, "CartPole-v1", settings=settings, out="run", **SMALL)
    caplog.clear()
    assert rlplug.load("run").spec.settings["device"] == ABSENT
    assert rlplug.eval("run")["return"] == then["return"]
    rlplug.export("run", "model.zip")
    assert not caplog.text
    resumed = rlplug.resume("run", steps=32)
    assert (resumed.steps, resumed.resumed_exactly) == (32, False)
    assert "Going on with the CPU" in caplog.text


def test_the_device_reaches_sb3(monkeypatch):
    def build(self, algorithm, env, arguments):
        raise rlplug.InputError(arguments["device"])

    monkeypatch.setattr(adapter, "device_fault", lambda _: None)
    monkeypatch.setattr(adapter.SB3Agent, "build", build)
    with pytest.raises(rlplug.InputError, match=r"^cuda$"):
        rlplug.train("ppo", "CartPole-v1", settings={"device": "cuda"})


def test_without_torch_tables_and_linear_functions_work_and_networks_are_refused():
    code = f"""
        import json, sys
        from importlib.machinery import PathFinder

        class WithoutTorch(PathFinder):
            @classmethod
            def find_spec(cls, name, *rest):
                if name not in ("torch", "stable_baselines3", "sb3_contrib"):
                    return super().find_spec(name, *rest)

        sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTorch
        import rlplug

        def outcome(agent, env, **settings):
            try:
                run = rlplug.train(agent, env, steps=100, episodes=2, settings=settings).run
                return rlplug.resume(run, steps=200).agent
            except rlplug.InputError as error:
                return str(error)

        working = ["q-learning", "value-iteration", "constant", "random", "fitted-mc"]
        assert [outcome(agent, "gridworld") for agent in working] == working
        assert outcome("semi-gradient-td", "CartPole-v1", function="linear") == "semi-gradient-td"
        refusals = [outcome("fitted-mc", "gridworld", function="network")]
        for agent in {DEEP}:
            discrete = agent in ("dqn", "qr-dqn", "maskable-ppo")
            refusals.append(outcome(agent, "gridworld" if discrete else "swimmer"))
        print(json.dumps(refusals))
    """
    for refusal in json.loads(python(code)):
        assert "cannot run without torch" in refusal
        assert "function=linear all work" in refusal
