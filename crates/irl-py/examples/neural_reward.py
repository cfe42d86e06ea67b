"""A neural reward on objectworld, beside a linear one. Needs PyTorch."""

import numpy as np
import torch

import serd_irl as irl
from serd_irl.torch import log_likelihood

problem = irl.example("objectworld", size=32, episodes=256)[0]
table = problem.tables()["features"].set_index("state").loc[problem.states]
features = torch.tensor(((table - table.mean()) / table.std()).to_numpy(), dtype=torch.float32)

torch.manual_seed(0)
layers = torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 32), torch.nn.Tanh()
network = torch.nn.Sequential(*layers, torch.nn.Linear(32, 1))
optimiser = torch.optim.AdamW(network.parameters(), lr=0.01)
likelihood = irl.Likelihood(problem)
for _ in range(1000):
    optimiser.zero_grad()
    loss = -log_likelihood(likelihood, network(features))
    loss.backward()
    optimiser.step()

# Cells near outer colour 1 pay 5 if they are near outer colour 2 as well, and -10 if not.
truth = np.where(table["outer_1"] < 3, np.where(table["outer_2"] < 2, 5, -10), 0)
linear = table @ irl.fit(problem).weights
neural = network(features).detach().numpy().ravel()
fits = {"linear": np.corrcoef(truth, linear)[0, 1], "neural": np.corrcoef(truth, neural)[0, 1]}
print("correlation with the true reward:", ", ".join(f"{k} {v:.2f}" for k, v in fits.items()))
