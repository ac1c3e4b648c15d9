"""Train a small network with PyTorch's DistributedDataParallel. Nothing here knows of Railbed."""

import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

STEPS = 8


def main() -> None:
    dist.init_process_group("gloo")  # reads RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT
    torch.manual_seed(0)
    truth = torch.randn(256, 1) / 16
    model = DistributedDataParallel(
        nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 1))
    )
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    torch.manual_seed(1 + dist.get_rank())
    inputs = torch.randn(64, 256)  # this rank's share of the data
    for step in range(STEPS):
        start = time.monotonic()
        loss = nn.functional.mse_loss(model(inputs), inputs @ truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if dist.get_rank() == 0:
            print(f"step {step}: loss {loss.item():.3f}, {time.monotonic() - start:.2f} s")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
