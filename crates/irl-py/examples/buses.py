"""Rust's bus engines: a table of three models, and the demand for replacements with its band.

Run it as `python buses.py FOLDER`, on a problem whose states are mileage bins numbered from 0 and
whose actions are `keep` and `replace`, with the features `replacement_cost` and `mileage_cost`.
"""

import sys

import numpy as np

import serd_irl as irl

buses = irl.Problem.read(sys.argv[1])
tables = buses.tables()
features = tables["features"]
features["mileage_squared"] = -(features["mileage_cost"] ** 2)
curved = irl.Problem.from_tables(
    tables["transitions"], features, tables["demonstrations"], discount=buses.discount
)
options: irl.FitOptions = {"prior": "none", "errors": "outer-product"}

linear = irl.fit(buses, **options)
quadratic = irl.fit(curved, **options)
options["discount"] = 0
myopic = irl.fit(buses, **options)
print(irl.compare({"myopic": myopic, "linear": linear, "quadratic": quadratic}))

curve = irl.sweep(buses, linear, "replacement_cost", np.linspace(2, 13, 100))
demand = curve[curve["action"] == "replace"].set_index("weight")
per_bus_year = 12 * demand[["share", "low", "high"]]
print(per_bus_year.join(demand["elasticity"]).iloc[::18].round(4))
