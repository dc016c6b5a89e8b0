from pathlib import Path

import pytest
import torch
from hypothesis import settings

# Tests run in parallel processes, which would only fight over more threads.
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real corpora and networks that lies beside the checkout."""
    shared = Path(__file__).resolve().parents[2] / "shared"
    if not shared.is_dir():
        pytest.skip("the folder ../shared, with the real data, is absent")
    return shared / "data"
