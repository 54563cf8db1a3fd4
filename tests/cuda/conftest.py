"""These tests need an NVIDIA GPU, and are skipped without one."""

import pytest
import torch


@pytest.fixture(autouse=True)
def use(tmp_path_factory, monkeypatch):
    """A function that moves to a device, with an empty cache. Each test starts on the GPU."""
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")

    def move_to(device):
        monkeypatch.setenv("RARESCENE_DEVICE", device)
        monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path_factory.mktemp("cache")))

    move_to("cuda")
    return move_to


@pytest.fixture
def memory_for():
    """A function that leaves this process so many bytes more than it holds."""

    def limit(spare):
        torch.cuda.empty_cache()
        room = torch.cuda.memory_reserved() + spare
        torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)
