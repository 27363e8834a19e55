"""`python -m reference_operator.agents NAME` runs one agent in a real pod."""

import sys

from gpu_conformance.node.in_pod import run_agent

run_agent(f"{__package__}.{sys.argv[1]}:run")
