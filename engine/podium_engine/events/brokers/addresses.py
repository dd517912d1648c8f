"""ARNs and queue URLs. The region and the account in one are part of what it names."""

import re
from typing import NamedTuple

from podium_engine.events.brokers.aws import MALFORMED_ARN, AwsError

# A region becomes part of a host name. ElasticMQ calls its own "elasticmq", so the number may be missing.
_ARN = re.compile(r"arn:aws[a-z-]*:([a-z]+):([a-z]{2,20}(?:-[a-z]{1,20}){0,3}(?:-[0-9]{1,2})?):([0-9]+):([^:]+)")
_REGION = r"([a-z]{2,4}(?:-[a-z]{1,20}){1,3}-[0-9]{1,2})"
_QUEUE_HOST = re.compile(rf"https?://(?:(?:[\w-]+\.)?sqs(?:-fips)?\.{_REGION}\.|{_REGION}\.queue\.)", re.IGNORECASE)
_OLDEST_QUEUE_HOST = re.compile(r"https?://queue\.amazonaws\.com[:/]")


class Arn(NamedTuple):
    region: str
    account: str
    resource: str


def parse_arn(service: str, text: str) -> Arn | None:
    """None for a plain name, which cannot hold a colon."""
    if ":" not in text:
        return None
    if not (found := _ARN.fullmatch(text)) or found[1] != service:
        raise AwsError(f"{text} is not an ARN of the form arn:aws:{service}:<region>:<account>:<name>.", MALFORMED_ARN)
    return Arn(found[2], found[3], found[4])


def region_of(service: str, name_or_arn: str) -> str | None:
    """None stands for the server's own."""
    arn = parse_arn(service, name_or_arn)
    return arn.region if arn else None


def region_of_queue_url(url: str) -> str | None:
    """boto3 calls its client's endpoint and never the URL's host, so the client has to be of the URL's region."""
    if found := _QUEUE_HOST.match(url):
        return (found[1] or found[2]).lower()
    return "us-east-1" if _OLDEST_QUEUE_HOST.match(url) else None
