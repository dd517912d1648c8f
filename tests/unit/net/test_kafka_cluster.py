import pytest

from podium_engine.net.kafka.cluster import parse_url


@pytest.mark.parametrize(
    ("url", "servers", "protocol"),
    [
        ("a:1, B", "a:1,b:9092", "PLAINTEXT"),
        ("kafka://a:1,[::1]:2/", "a:1,[::1]:2", "PLAINTEXT"),
        ("PLAINTEXT://a:1,PLAINTEXT://b:2", "a:1,b:2", "PLAINTEXT"),
        ("kafkas://a:1", "a:1", "SSL"),
        ("kafka://u:p@a:1", "a:1", "SASL_PLAINTEXT"),
        ("SASL_SSL://u:p@a:1?sasl_mechanism=scram-sha-256", "a:1", "SASL_SSL"),
    ],
)
def test_forms_of_the_url(url, servers, protocol):
    cluster = parse_url(url)
    assert (str(cluster), cluster.security_protocol) == (servers, protocol)


def test_a_password_is_decoded_and_never_shown():
    cluster = parse_url("kafkas://me:hid%3Fden/+@:@a:1?cert_file=c&key_password=hidden")
    assert cluster.password == "hid?den/+@:" and "hid" not in f"{cluster} {cluster!r}"


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://u:hidden@a", "must start with"),
        ("kafka://u:hidden", "server 1 is not"),
        ("a:1,b:70000", "server 2 is not"),
        ("kafka://u:hid?den@a:1", "%3F"),
        ("kafka://hidden@a:1", "both a user and a password"),
        ("sasl_ssl://a:1", "both a user and a password"),
        ("kafka://a:1?hidden", "unknown option"),
        ("kafka://a:1?ca_file=x", "must start with kafkas://"),
        ("kafkas://a:1?key_file=x", "no cert_file"),
        ("kafkas://u:hidden@a:1?sasl_mechanism=GSSAPI", "unknown sasl_mechanism"),
        ("kafkas://a:1?ca_file=/missing", "ca_file that cannot be loaded"),
    ],
)
def test_a_mistake_is_named_without_quoting_the_url(url, words):
    with pytest.raises(ValueError, match=words) as raised:
        parse_url(url).tls_context()
    assert "hid" not in str(raised.value)
