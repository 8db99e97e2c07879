"""A stand-in for a CUDA device, so that code that was written on a GPU runs where there is none.

Its tensors are CPU tensors whose storage is marked. `core.stand_in` holds the marks, without torch.
"""
