"""Reading a broker's URL from the settings. No error quotes it, since it may hold a password."""

from collections.abc import Collection
from urllib.parse import SplitResult, parse_qsl, urlsplit

from podium_engine.net.brokers import BrokerError


def bad_setting(variable: str, problem: str) -> BrokerError:
    return BrokerError(f"{variable} {problem}.", "BadSetting")


def split_url(
    variable: str, url: str, schemes: Collection[str], known_options: Collection[str]
) -> tuple[SplitResult, dict[str, str]]:
    """Return the URL's parts, and the options in its query."""
    try:
        parts = urlsplit(url.strip())
        # An unescaped "/", "?" or "#" in a password would make the user's name the host.
        is_valid = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.fragment
    except ValueError:
        is_valid = False
    if not is_valid or parts.scheme not in schemes:
        forms = " or ".join(f"{scheme}://" for scheme in schemes)
        raise bad_setting(variable, f"must be {forms} and a host. Percent-encode any user name and password")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    if options.keys() - known_options:
        raise bad_setting(variable, f"has an unknown option. It takes {', '.join(known_options)}")
    return parts, options
