import pytest


@pytest.fixture
def server(embed, database_url, request):
    """A server whose payloads go to the blob store past 2 KiB: a folder on SQLite, and S3 on Postgres."""
    on_s3 = {} if database_url.startswith("sqlite") else {"blob_url": f"s3://{request.getfixturevalue('bucket')}/p"}
    return embed(database_url, blob_threshold_kib=2, **on_s3)
