"""Where to find the Redis node that takes this server's writes, through failovers and in a cluster."""

from urllib.parse import urlsplit

from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import MovedError, ReadOnlyError

# A cluster keeps keys with the same text in braces on one node, and only there can they be used together.
ONE_NODE = "{forecastd}:"
# After one of these, as in a failover, the primary may be just a new connection away.
WRONG_NODE = MovedError | ReadOnlyError | RedisConnectionError


def next_url(configured: str, error: BaseException) -> str:
    """Where to connect after an error.

    A cluster names the node that has our keys. Otherwise the configured name is looked up afresh: after a
    failover it leads to the new primary, while an open connection stays with the old one.
    """
    if not isinstance(error, MovedError):
        return configured
    url = urlsplit(configured)
    credentials, at, _ = url.netloc.rpartition("@")
    host = error.host or url.hostname or ""
    address = f"[{host}]" if ":" in host else host
    return url._replace(netloc=f"{credentials}{at}{address}:{error.port}").geturl()
