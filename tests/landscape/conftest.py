from tests.torch.conftest import one_thread_and_no_trace  # noqa: F401
