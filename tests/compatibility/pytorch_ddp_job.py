"""Two ranks train over NCCL, and each compares itself with the CPU: pytorch_ddp_job.py processes|machines

The machines are network namespaces that a veth pair joins. They belong to a user namespace, so they need no root, leave
the real network alone, and vanish with their processes.
"""

import copy
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

RANKS = 2
ADDRESSES = ["10.0.0.1", "10.0.0.2"]
# RCCL tells machines apart by their names.
NEW_MACHINE = ["unshare", "--net", "--uts"]


def command(*words):
    return [sys.executable, __file__, *words]


def start_rank(words, rank, device, interface, master, port, **options):
    settings = {"RANK": rank, "LOCAL_RANK": device, "WORLD_SIZE": RANKS, "MASTER_ADDR": master, "MASTER_PORT": port}
    settings |= {"NCCL_SOCKET_IFNAME": interface, "GLOO_SOCKET_IFNAME": interface}
    # The log shows which transport was taken.
    settings |= {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": f"rank{rank}.log"}
    return subprocess.Popen(words, env=os.environ | {name: str(value) for name, value in settings.items()}, **options)


def supervise(ranks, transport):
    """A rank would wait for ever for one that has failed."""
    try:
        while not any(statuses := [rank.poll() for rank in ranks]) and None in statuses:
            time.sleep(0.2)
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    assert statuses == [0] * RANKS, statuses
    for rank in range(RANKS):
        taken = set(re.findall(r" via (\w+/\w+)", Path(f"rank{rank}.log").read_text()))
        assert taken == {transport}, taken


def processes():
    if "CARMINE_EMULATE" in os.environ:
        os.environ["CARMINE_EMULATE"] = ",".join([os.environ["CARMINE_EMULATE"]] * RANKS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    supervise([start_rank(command("train"), rank, rank, "lo", "127.0.0.1", port) for rank in range(RANKS)], "P2P/IPC")


def machines():
    subprocess.run(["unshare", "--map-root-user", "--net", *command("wire")], check=True)


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})


def wire():
    """Makes the pair in a namespace of its own, and hands each machine an end."""
    ip("link add end0 type veth peer name end1")
    ranks = []
    for rank in range(RANKS):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        machine = start_rank([*NEW_MACHINE, *command("boot")], rank, 0, f"end{rank}", ADDRESSES[0], 29500, **pipes)
        machine.stdout.readline()
        ip(f"link set end{rank} netns {machine.pid}")
        machine.stdin.close()
        ranks.append(machine)
    supervise(ranks, "NET/Socket")


def boot():
    rank = int(os.environ["RANK"])
    print("the namespace exists", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    sys.stdin.read()
    socket.sethostname(f"machine{rank}")
    ip("link set lo up")
    ip(f"address add {ADDRESSES[rank]}/24 dev end{rank}")
    ip(f"link set end{rank} up")
    train()


def train():
    # The processes that only start the ranks are spared these.
    import torch
    import torch.distributed as dist
    from nvidia_exports import assert_that_all_resolve
    from torch import nn
    from torch.testing import assert_close

    def descend(model, inputs, targets):
        optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            optimiser.zero_grad()
            nn.functional.mse_loss(model(inputs), targets).backward()
            optimiser.step()
        return [weights.detach().cpu() for weights in model.parameters()]

    torch.set_num_threads(1)
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl", device_id=torch.cuda.current_device())
    rank = dist.get_rank()
    assert_that_all_resolve("libnccl.so.2")

    # The ranks start with different weights, and DDP gives both the first one's.
    torch.manual_seed(1)
    models = [nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4)) for _ in range(RANKS)]
    inputs, targets = torch.randn(RANKS, 8, 16), torch.randn(RANKS, 8, 4)
    parallel = nn.parallel.DistributedDataParallel(copy.deepcopy(models[rank]).cuda())
    assert_close(descend(parallel, inputs[rank].cuda(), targets[rank].cuda()), descend(models[0], inputs, targets))

    own, result = inputs[rank].cuda(), torch.empty(8, 16, device="cuda")
    dist.all_to_all_single(result, own)
    assert_close(result.cpu(), inputs[:, 4 * rank : 4 * rank + 4].flatten(0, 1))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(own)
    graph.replay()
    graph.replay()
    assert_close(own.cpu(), RANKS * inputs.sum(0))
    del graph
    dist.destroy_process_group()


STEPS = {"processes": processes, "machines": machines, "wire": wire, "boot": boot, "train": train}
STEPS[sys.argv[1]]()
