"""Networks: cells, kernels, and adapters for the models that users bring."""
