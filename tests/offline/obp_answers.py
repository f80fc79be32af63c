"""Run by obp's own Python: `obp_answers.py INPUTS.npz...` prints its estimates as JSON."""

import json
import sys

import numpy as np
from obp import ope

answers = []
for path in sys.argv[1:]:
    given = dict(np.load(path))
    estimators = {
        "ips": ope.InverseProbabilityWeighting(),
        "snips": ope.SelfNormalizedInverseProbabilityWeighting(),
        "dm": ope.DirectMethod(),
        "dr": ope.DoublyRobust(),
        "dr-shrunk": ope.DoublyRobust(lambda_=len(given["action"]) ** 0.5),
    }
    answers.append({name: each.estimate_policy_value(**given) for name, each in estimators.items()})
print(json.dumps(answers))
