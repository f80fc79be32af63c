"""`fbgym list`"""

import inspect

from fbgym.envs.catalog import CATALOG, suites
from fbgym.errors import SettingError


def list_everything() -> None:
    """Show the environments, and the agents with their parameters."""
    from fbgym.registry import agent_class, agent_parameters, registered_agents

    print("Environments")
    for env_id, listing in CATALOG.items():
        print(f"  {env_id:<26}{listing.summary}")
    for name, env_ids in suites().items():
        print(f"\nThe suite {name}", *env_ids, sep="\n  ")
    print("\nAgents")
    for name in registered_agents():
        try:
            summary = (inspect.getdoc(agent_class(name)) or "").partition("\n")[0]
            defaults = " ".join(f"{each.name}={each.default}" for each in agent_parameters(name))
        except SettingError as error:  # a broken agent or a missing extra must not hide the rest
            summary, defaults = str(error), ""
        print(f"  {name:<26}{summary}\n{'':<30}{defaults}".rstrip())
