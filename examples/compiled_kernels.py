"""What torch.compile makes of PyTorch's own functions. Each shape is compiled, so keep the sweep small."""

import torch
import torch.nn.functional as F

softmax = torch.compile(F.softmax)
log_softmax = torch.compile(F.log_softmax)
cross_entropy = torch.compile(F.cross_entropy)
