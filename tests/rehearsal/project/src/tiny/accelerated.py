"""The example's training, written for Accelerate. It saves its result where its argument says."""

import json
import sys
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import nn

from tiny.example import CLASSES, FEATURES, batch

STEPS = 200

accelerator = Accelerator(cpu=True)
rank, world_size = accelerator.process_index, accelerator.num_processes
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(FEATURES, 64), nn.Tanh(), nn.Linear(64, CLASSES))
parallel, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9))
for step in range(1, STEPS + 1):
    points, labels = (whole[rank::world_size] for whole in batch(step))
    optimizer.zero_grad()
    accelerator.backward(nn.functional.cross_entropy(parallel(points), labels))
    optimizer.step()
if accelerator.is_main_process:
    points, labels = batch(STEPS + 1)
    result = {"loss": nn.functional.cross_entropy(model(points), labels).item(), "world_size": world_size}
    Path(sys.argv[1], "result.json").write_text(json.dumps(result))
accelerator.wait_for_everyone()  # Gloo can abort a rank that exits right after its last step.
accelerator.end_training()
