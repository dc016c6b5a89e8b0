"""Which neurons carry a concept, and which the network depends on."""
