from host.fixtures import app  # noqa: F401
