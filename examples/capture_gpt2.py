"""One training step of a small language model. Needs transformers: zeroulp capture --out calls THIS_FILE"""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
TEXT = "one, two, three, four, five, six, seven, eight, nine, ten. " * 3

torch.manual_seed(0)
model = AutoModelForCausalLM.from_pretrained(NAME).train()
tokens = AutoTokenizer.from_pretrained(NAME)(TEXT, return_tensors="pt").input_ids
loss = model(tokens, labels=tokens).loss
loss.backward()
print(f"loss {loss.item():.6f}")
