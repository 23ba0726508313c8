"""Q-learning as a tutorial writes it. Prints steps per second."""

from time import perf_counter

import gymnasium
import numpy as np

STEPS = 200_000
env, rng, q = gymnasium.make("Taxi-v4"), np.random.default_rng(0), np.zeros((500, 6))
s, _ = env.reset(seed=0)
started = perf_counter()
for _ in range(STEPS):
    a = int(rng.integers(6) if rng.random() < 0.1 else q[s].argmax())
    s2, reward, terminated, truncated, _ = env.step(a)
    q[s, a] += 0.1 * (reward + 0.99 * (not terminated) * q[s2].max() - q[s, a])
    s = env.reset()[0] if terminated or truncated else s2
print(STEPS / (perf_counter() - started))
