import pytest

pytest.register_assert_rewrite(
    *(f"tests.upgrade.{name}" for name in ("administration", "interrupted", "messages", "operators", "runs"))
)
