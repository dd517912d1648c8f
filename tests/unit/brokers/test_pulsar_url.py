import pytest

from podium_engine.brokers.pulsar import parse_url


def test_the_options_are_split_from_the_address():
    assert parse_url("pulsar+ssl://a:6651,b:6651/?token=x.y%2Bz") == ("pulsar+ssl://a:6651,b:6651", {"token": "x.y+z"})


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("pulsar://hidden@a:1", "must be pulsar://"),
        ("pulsar://a:1?hidden", "unknown option"),
        ("pulsar://a:1?ca_file=x", "option for TLS"),
        ("pulsar+ssl://a:1?cert_file=x", "both a cert_file and a key_file"),
        ("pulsar://a:1?token=hidden&token_file=x", "both a token and"),
        ("pulsar://a:1?token_file=/hidden", "token_file that cannot be read"),
    ],
)
def test_a_mistake_is_named_without_quoting_the_url(url, words):
    with pytest.raises(ValueError, match=words) as raised:
        parse_url(url)
    assert "hidden" not in str(raised.value)
