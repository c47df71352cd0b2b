from tests.models.conftest import architecture, corpus

__all__ = ["architecture", "corpus"]
