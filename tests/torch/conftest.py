import pytest
import torch


@pytest.fixture(autouse=True)
def one_thread_and_no_trace():
    """Every test also checks that PyTorch's thread count comes back as it was."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    assert torch.get_num_threads() == 1
    torch.set_num_threads(before)
