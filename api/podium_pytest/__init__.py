"""A pytest plugin that runs definitions with their workers, in the test's process and in virtual time.

pytest imports this package in every session where Podium is installed. So it imports nothing of the server until a test
uses the `podium` fixture.
"""

from podium_pytest.results import NEVER, after, fail, response

__all__ = ["NEVER", "after", "fail", "response"]
