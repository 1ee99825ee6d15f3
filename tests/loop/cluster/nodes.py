"""A real Ray cluster on loopback. Usage: nodes.py FOLDER. It prints its address, then obeys `kill NAME` on stdin."""

import os
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

from upnotch.loop.cluster.relay import without_dashboard

with without_dashboard():
    cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, "no_monitor": True})
path, nodes = os.environ["PATH"], {}
for name in ("one", "two", "bare"):
    # Each has a state folder of its own, and `bare` lacks the project's tool.
    home = Path(sys.argv[1], name)
    os.environ |= {"UPNOTCH_HOME": str(home), "NODE": name, "PATH": f"{home.parent}/bin:" * (name != "bare") + path}
    nodes[name] = cluster.add_node(num_cpus=1, wait=False)
cluster.wait_for_nodes(120)
print(cluster.address, flush=True)
for line in sys.stdin:
    cluster.remove_node(nodes[line.split()[1]], allow_graceful=False)
cluster.shutdown()
