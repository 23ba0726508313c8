"""What SB3's further arguments add to a model's state survives a checkpoint."""

from pathlib import Path

import pytest

import rlplug
from rlplug_deep.off_policy import QRDQN, Noise
from rlplug_deep.on_policy import A2C, ARS, PPO, TRPO
from support import StopAt, slow, trained

ON = {"net_arch": [4], "n_envs": 2, "n_steps": 8}
OFF = {"net_arch": [4], "n_envs": 2, "batch_size": 8, "learning_starts": 10, "buffer_size": 60}
SDE = {"use_sde": True}
ONE_COPY_OF_OBSERVATIONS = {
    "optimize_memory_usage": True,
    "replay_buffer_kwargs": {"handle_timeout_termination": False},
}


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("ppo", ON | {"sb3": SDE, "deterministic": False}),
        ("sac", OFF | {"sb3": SDE | {"use_sde_at_warmup": True}}),
        ("a2c", ON | {"sb3": {"use_rms_prop": True}}),
        ("ddpg", OFF | {"n_envs": 1, "noise": "ornstein-uhlenbeck"}),
        ("dqn", OFF | {"hold": 7, "exploration_fraction": 1}),
        slow("a2c", ON | {"sb3": SDE | {"sde_sample_freq": 3}}),
        slow("trpo", ON | {"sb3": SDE}),
        slow("recurrent-ppo", ON | {"sb3": SDE}),
        slow("ppo", ON | {"hold": 7, "sb3": {"target_kl": 1e-4, "clip_range_vf": 0.1}}),
        slow("tqc", OFF | {"sb3": SDE | {"sde_sample_freq": 2}, "train_freq": 3}),
        slow("td3", OFF | {"sb3": ONE_COPY_OF_OBSERVATIONS | {"policy_delay": 3}}),
        ("td3", OFF | {"temper": True}),
        ("sac", OFF | {"n_steps": 3}),
        ("vpg", ON | {"temper": True}),
        slow("sac", OFF | {"n_steps": 3, "sb3": {"replay_buffer_kwargs": {}}}),
        slow("ars", {"n_delta": 2, "sb3": {"n_eval_episodes": 2, "alive_bonus_offset": 1}}),
        slow(
            "recurrent-ppo",
            ON | {"sb3": {"policy_kwargs": {"n_lstm_layers": 2, "lstm_kwargs": {"dropout": 0.3}}}},
        ),
    ],
    ids=str,
)
@pytest.mark.sampled
def test_a_resumed_run_is_the_uninterrupted_one(agent, settings):
    env = "CartPole-v1" if agent in ("dqn", "ars") else "Pendulum-v1"
    options = {"steps": 240, "eval_every": 70, "episodes": 2, "gamma": 0.5, "settings": settings}
    options["env_settings"] = {"max_episode_steps": 11}
    whole = rlplug.train(agent, env, out="whole", **options)
    with pytest.raises(rlplug.Interrupted):
        rlplug.train(agent, env, out="parts", plugins=[StopAt(1)], **options)
    resumed = rlplug.resume("parts")
    assert (resumed.fingerprint, resumed.resumed_exactly) == (whole.fingerprint, True)
    assert Path("parts/metrics.jsonl").read_text() == Path("whole/metrics.jsonl").read_text()
    assert rlplug.eval("whole")["return"] == whole["return"]


@pytest.mark.parametrize("copies", [1, 2])
def test_correlated_noise_starts_anew_with_each_episode(copies, monkeypatch):
    before, draw = [], Noise.__call__
    monkeypatch.setattr(
        Noise, "__call__", lambda self: (before.append(self._values[0, 0]), draw(self))[1]
    )
    settings = OFF | {"n_envs": copies, "noise": "ornstein-uhlenbeck", "restarts": 0}
    limit = {"max_episode_steps": 4}
    trained("ddpg", "Pendulum-v1", steps=12 * copies, settings=settings, env_settings=limit)
    assert [step for step, value in enumerate(before) if value == 0] == [0, 4, 8]


@pytest.mark.parametrize(
    ("agent", "stored", "meant"),
    [
        (TRPO, {"ent_coef": 0.3}, {}),
        (ARS, {"temper": True}, {}),
        (A2C, {"sb3": {"use_rms_prop": True, "vf_coef": 1}}, {"sb3": {"vf_coef": 1}}),
        (QRDQN, {}, {"sb3": {"policy_kwargs": {"optimizer_kwargs": {"eps": 1e-8}}}}),
        (PPO, {"network": "lattice"}, {"network": "lattice", "activation": "relu"}),
    ],
)
def test_settings_of_format_1_keep_their_meaning(agent, stored, meant):
    then = {"engine": "torch", "scaling": "sb3", "keep_best": False, "spread": None, "masks": False}
    then |= dict.fromkeys(["restarts", "persistence", "curiosity", "bound_penalty"], 0)
    then = {name: value for name, value in then.items() if name in agent.Config.model_fields}
    assert agent.Config(**agent.Config.upgraded(stored, 1)) == agent.Config(**meant, **then)
    assert agent.Config.upgraded(meant, 2) == meant | then
