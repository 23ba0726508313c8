"""Resolves what the user asks for into a run. It refuses bad input, and writes nothing."""

import json
import platform
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from rlplug.archive import to_json
from rlplug.core.agent import Agent
from rlplug.core.attributes import layers_of
from rlplug.core.chooser import Choice, Chooser
from rlplug.core.codec import Codec
from rlplug.core.config import Config
from rlplug.core.values import parse_count, parse_value
from rlplug.errors import InputError, log
from rlplug.mdp.model import FiniteModel
from rlplug.registry.agents import AgentSource, find_agent
from rlplug.registry.discovery import discover
from rlplug.registry.matching import Traits
from rlplug.registry.registry import Preset, Registry
from rlplug.registry.sources import anchored
from rlplug.registry.tasks import Problem, open_problem
from rlplug.registry.train_wrappers import find_wrappers
from rlplug.runs.run import Run, start_agent
from rlplug.runs.setup.references import refer_to
from rlplug.runs.setup.secret_options import without_secrets
from rlplug.runs.setup.trust import describe_files
from rlplug.runs.setup.warm_start import check_start, hand_over
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.storage.spec import MAX_EPISODES, MAX_WORKERS, Spec
from rlplug.scoring.optimum.search import Finder, usual_seconds
from rlplug.scoring.pace import most_points
from rlplug.simulation.objective import DEFAULT_GAMMA
from rlplug.simulation.task import Task
from rlplug.simulation.wrappers import keeps_the_optimum
from rlplug.text import parse_toml, read_text

DEFAULT_EPISODES = 100
DEFAULT_SAVE_SECONDS = 5.0
_LEAST_COUNTS = {"steps": 1, "seed": 0, "bins": 1, "episodes": 1, "eval_every": 0}
MODEL_FILE = Path("model.npz")


@dataclass(frozen=True)
class Request:
    """The arguments of `rlplug.train`, which explains them."""

    agent: Any
    env: Any
    steps: int | str | None = None
    seed: int | str = 0
    gamma: float | None = None
    average: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    env_settings: Mapping[str, Any] = field(default_factory=dict)
    config: str | Path | None = None
    bins: int | str | None = None
    bins_if_needed: bool = False
    """In a comparison, `bins` is for those agents that need it."""
    train_wrapper: Sequence[Any] = ()
    wrapper_if_needed: bool = False
    """In a comparison, it is for those agents that learn from steps."""
    from_run: Any = None
    """A loaded `Run`."""
    episodes: int | str | None = None
    eval_every: int | str | None = None
    save_every: float = DEFAULT_SAVE_SECONDS
    workers: int | str | None = None
    no_optimum: bool = False
    no_preset: bool = False
    plugins: Iterable[Any] = ()
    registries: Iterable[str | Path] = ()


def plan(request: Request, folder: RunFolder) -> Run:
    counts = {
        name: None if (value := getattr(request, name)) is None else parse_count(value, name, least)
        for name, least in _LEAST_COUNTS.items()
    }
    seed = counts["seed"] or 0
    if not 0 <= request.save_every < float("inf"):
        raise InputError(f"save_every must be a number of seconds, not {request.save_every}.")
    registry = discover(request.plugins, request.registries)
    source = find_agent(
        registry, str(request.agent) if isinstance(request.agent, Path) else request.agent
    )
    problem = open_problem(
        registry,
        request.env,
        request.env_settings,
        gamma=request.gamma,
        seed=seed,
        average=bool(request.average),
        workers=check_workers(1 if request.workers is None else request.workers),
    )
    try:
        return _plan(request, counts, folder, registry, source, problem)
    except BaseException:
        problem.task.close()
        raise


def _plan(
    request: Request,
    counts: dict[str, int | None],
    folder: RunFolder,
    registry: Registry,
    source: AgentSource,
    problem: Problem,
) -> Run:
    seed, bins = counts["seed"] or 0, counts["bins"]
    problem.task.settle()
    problem.task.finds_optimum = not request.no_optimum and usual_seconds() > 0
    Finder(problem, registry.sources)
    if problem.task.habits.apart == "unrepeatable":
        log.warning(
            "two fresh copies of %s part under one seed, so no result repeats. If its constructor"
            " draws from the clock, each copy is another problem.",
            problem.task.name,
        )
    earlier: Run | None = request.from_run
    wrappers = [str(one) if isinstance(one, Path) else one for one in request.train_wrapper]
    if wrappers and not _learns_from_steps(source):
        if not request.wrapper_if_needed:
            raise InputError(
                f"{source.name} learns from no steps, so a wrapper would be idle. Leave it out."
            )
        wrappers = []
    met = problem.task.wrapped(find_wrappers(registry, wrappers)) if wrappers else problem.task
    _refuse_moving_scales(problem.task, met)
    if choice := _choice(source, met, counts["steps"]):
        if earlier and earlier.spec.agent in registry.agents:
            choice = Choice(earlier.spec.agent, "the run that it starts from is of that agent")
        source, request = find_agent(registry, choice.agent), replace(request, agent=choice.agent)
    needs = source.needs.on(Traits.of(problem.task))
    if request.bins_if_needed and "discrete" not in (needs.observes, needs.acts):
        bins = None
    if earlier:
        check_start(earlier, problem.task, bins := bins or earlier.spec.bins)
    task = fit(source, met, bins)
    if bins and not request.bins_if_needed and _sizes(task) == _sizes(problem.task):
        raise InputError(f"--bins has nothing to cut: {source.name} takes {task.name} as it is.")
    kind = source.load()
    presets = [] if request.no_preset else _presets(registry, source.name, problem)
    settings = resolve_settings(kind, source.name, task, presets, request, choice and choice.steps)
    steps = settings.pop("steps", None)
    config = kind.Config.checked(settings, source.name)
    agent = start_agent(kind, source.name, task, config, seed, new=True)
    if task.average and hasattr(agent, "values"):
        raise InputError(f"{source.name} predicts discounted values. Leave --average out.")
    origin = earlier and hand_over(earlier, agent, source.name, problem.task)
    _refuse_idle_settings(agent, request)
    steps = steps or agent.default_steps()
    eval_every, eval_first = counts["eval_every"], 0
    if eval_every is None:
        eval_every, eval_first = _spacing_of_the_curve(task, steps)
    targets = refer_to(request.agent, registry), _refer_to_env(request.env, registry)
    train_wrappers = [refer_to(one, registry) for one in wrappers]
    episodes = counts["episodes"] or problem.source.entry.episodes
    sized: dict[Any, Any] = {"curve": counts["eval_every"] is not None, "result": episodes}
    spec = Spec(
        agent=source.name,
        env=problem.source.name,
        agent_target=targets[0],
        env_target=targets[1],
        seed=seed,
        gamma=task.gamma,
        horizon=task.horizon,
        steps=steps,
        bins=bins,
        episodes=check_episodes(episodes or DEFAULT_EPISODES),
        eval_every=eval_every,
        eval_first=eval_first,
        save_every=request.save_every,
        settings=without_secrets(source.name, _plain_settings(config, source.name), settings),
        env_settings=_storable(
            without_secrets(problem.source.name, problem.options, problem.given)
        ),
        plugins=[
            anchored(str(p), Path.cwd()) for p in request.plugins if isinstance(p, str | Path)
        ],
        registries=[str(Path(path).expanduser().absolute()) for path in request.registries],
        files=describe_files(registry.sources),
        modules=sorted(registry.sources.modules),
        watched=registry.sources.watched,
        versions=_versions(),
        workers=task.placement.workers,
        finds_optimum=problem.task.finds_optimum,
        preset=presets[-1].env if presets else None,
        chosen_because=choice.because if choice else None,
        average=task.average,
        train_wrappers=train_wrappers,
        origin=origin,
        runs_on=task.objective.runs_on,
        counted_steps=task.objective.horizon,
        step_seconds=problem.task.habits.step_seconds or None,
        paced=tuple(part for part, own in sized.items() if not own),
    )
    return Run(spec.agent, problem.task, agent, spec, folder, registry, problem)


def _refuse_moving_scales(scored: Task, met: Task) -> None:
    """Each copy has its own statistics, so a policy would be scored in other units."""
    if what := scored.habits.rescales or (met.habits.rescales == "observations" and "observations"):
        layers = layers_of((scored if scored.habits.rescales else met).env)
        names = " or ".join(type(one).__name__ for one in layers if not keeps_the_optimum(one))
        raise InputError(
            f"the wrapper {names} changes the {what} by what it has seen in earlier episodes, so a"
            " policy could not be scored as it was trained.\nDrop the wrapper: rlplug scales"
            " observations and rewards by itself, and keeps those scales with the policy."
        )


def _learns_from_steps(source: AgentSource) -> bool:
    return source.load().learns and "model" not in source.needs.needs


def _choice(source: AgentSource, task: Task, steps: int | None) -> Choice | None:
    # An agent that needs a kind of space is no chooser, and may be refused without an import.
    if (source.needs.observes, source.needs.acts) != ("any", "any"):
        return None
    source.check_fit(Traits.of(task), task.name)
    return kind.choose(task, steps) if issubclass(kind := source.load(), Chooser) else None


def fit(source: AgentSource, task: Task, bins: int | None) -> Task:
    """The task as the agent sees it, or the reasons why the pair does not fit."""
    traits = Traits.of(task, bins)
    source.check_fit(traits, task.name)
    needs = source.needs.on(traits)
    if bins and "discrete" not in (needs.observes, needs.acts):
        raise InputError(
            f"--bins is for agents that need discrete spaces, and {source.name} does not."
        )
    return task.numbered(needs.observes == "discrete", needs.acts == "discrete", bins)


def _sizes(task: Task) -> tuple[int, bool]:
    return task.n_observations, Codec.of(task.action_space) is not None


def _presets(registry: Registry, agent: str, problem: Problem) -> list[Preset]:
    """Those that apply, the most particular last."""
    in_force = {row["name"]: row["default"] for row in problem.source.options()} | problem.options
    found = [p for p in registry.presets if p.applies(agent, problem.task.name, in_force)]
    return sorted(found, key=lambda preset: len(preset.env.split()))


def resolve_settings(
    kind: type[Agent],
    name: str,
    task: Task,
    presets: list[Preset],
    request: Request,
    usual_steps: int | None,
) -> dict[str, Any]:
    """Defaults, then presets, then those of a warm start, the config file and single settings."""
    settings = {key: value for preset in presets for key, value in preset.settings.items()}
    if task.gamma != task.env.metadata.get("gamma", DEFAULT_GAMMA):
        settings = {k: v for k, v in settings.items() if k not in kind.Config.tied_to_gamma}
    typed: dict[str, Any] = {}
    for given in (read_config(request.config) if request.config else {}, request.settings):
        typed |= {key.replace("-", "_"): value for key, value in given.items()}
    settings |= typed
    for option in ("gamma", "seed", "bins"):
        if option in settings and option not in kind.Config.model_fields:
            value = parse_value(settings[option])
            raise InputError(f"{name} has no option {option!r}. Use --{option} {value}.")
    if request.steps and "steps" in request.settings:
        raise InputError("steps is given twice, by --steps and by --set. Drop one of the two.")
    if (steps := request.steps or settings.get("steps", usual_steps)) is not None:
        settings["steps"] = parse_count(steps, "steps", 1)
    given = {key: parse_value(value) for key, value in settings.items()}
    if (earlier := request.from_run) is None:
        return kind.defaults(task, given) | settings
    kept = kind.inherited(earlier.agent)
    usual = kind.defaults(task, given | kept | {key: given[key] for key in typed}) | settings
    config = kind.Config.checked({k: v for k, v in (usual | kept).items() if k != "steps"}, name)
    gentler = kind.warm_defaults(task, settings.get("steps"), config)
    return usual | kept | gentler | {key: settings[key] for key in typed if key != "steps"}


def _spacing_of_the_curve(task: Task, steps: int) -> tuple[int, int]:
    """`eval_every` and `eval_first`. Most is learned early on, so the first points lie closer."""
    if (model := task.get(FiniteModel)) is not None and model.n_states <= 5000:
        return -(-steps // 20), 1000  # Exact points cost little.
    if task.habits.slow:
        points = min(most_points(task.raw.scored or task.raw, steps), 10)
        return -(-steps // points) if points > 1 else 0, 0
    return -(-steps // 10), max(1000, steps // 80)


def _refuse_idle_settings(agent: Agent, request: Request) -> None:
    typed = [*(read_config(request.config) if request.config else ()), *request.settings]
    idle, fields = agent.idle_options(), type(agent.config).model_fields
    for name in (key.replace("-", "_") for key in typed):
        if name in idle and (value := getattr(agent.config, name)) != fields[name].default:
            raise InputError(f"{name}={value} would have no effect: {idle[name]}. Leave it out.")


def read_config(path: str | Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def check_workers(workers: int | str) -> int:
    if (count := parse_count(workers, "workers", 1)) > MAX_WORKERS:
        raise InputError(f"workers must be at most {MAX_WORKERS:,}, not {count:,}.")
    return count


def check_episodes(episodes: int | str) -> int:
    if (count := parse_count(episodes, "episodes", 1)) > MAX_EPISODES:
        raise InputError(f"episodes must be at most {MAX_EPISODES:,}, not {count:,}.")
    return count


def _refer_to_env(env: Any, registry: Registry) -> str:
    if not isinstance(env, FiniteModel):
        return refer_to(env, registry)
    registry.sources.data[path := MODEL_FILE.absolute()] = env.to_bytes()
    return str(path)


def _plain_settings(config: Config, agent: str) -> dict[str, Any]:
    try:
        settings = config.model_dump(mode="json")
        json.dumps(settings, allow_nan=False)
    except ValueError as error:
        raise InputError(
            f"the settings of {agent} cannot be kept in a run: {error}.\n"
            "Options must be plain values. Put a class or function into a subclass of the agent."
        ) from None
    return settings


def _storable(options: dict[str, Any]) -> dict[str, Any]:
    stored = {}
    for name, value in options.items():
        try:
            stored[name] = to_json(value)
        except TypeError as error:
            raise InputError(
                f"the environment's option {name} cannot be kept in a run: {error}.\n"
                "As the environment, pass a function that builds it."
            ) from None
    return stored


def _versions() -> dict[str, str]:
    libraries = ("gymnasium", "numpy", "numba", "torch", "stable_baselines3", "sb3_contrib")
    loaded = {name: str(sys.modules[name].__version__) for name in libraries if name in sys.modules}
    return {"rlplug": own_version(), "python": platform.python_version(), **loaded}


@cache
def own_version() -> str:
    return metadata.version("rlplug")
