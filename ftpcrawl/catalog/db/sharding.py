"""Spread the large collections over the shards of a cluster."""

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.errors import UsageError

# An id begins with a hash, so equal ranges of ids hold equal shares. MongoDB orders binary values
# by length first, so a boundary must be as long as the ids.
_ID_BYTES = {"files": 28, "directories": 28, "changes": 16, "members": 30}


def shard(catalog: Catalog) -> dict[str, int]:
    """Return the number of shards that each collection is on. It can be repeated."""
    client = catalog.database.client
    if client.admin.command("hello").get("msg") != "isdbgrid":
        raise UsageError("FTPCRAWL_MONGO_URI must name a mongos; a replica set needs no command.")
    shards = sorted(each["_id"] for each in client.admin.command("listShards")["shards"])
    spread = {}
    for name, length in _ID_BYTES.items():
        namespace = catalog.database[name].full_name
        client.admin.command("shardCollection", namespace, key={"_id": 1})
        known = client.config.collections.find_one({"_id": namespace})
        assert known
        chunks = {"uuid": known["uuid"]}
        # The balancer moves nothing until a shard has hundreds of megabytes more than another.
        holders = client.config.chunks.distinct("shard", chunks)
        others = [each for each in shards if each not in holders] if len(holders) == 1 else []
        for share, target in reversed(list(enumerate(others, 1))):
            boundary = {"_id": (2**16 * share // len(shards)).to_bytes(2).ljust(length, b"\0")}
            client.admin.command("split", namespace, middle=boundary)
            client.admin.command("moveChunk", namespace, find=boundary, to=target)
        spread[name] = len(client.config.chunks.distinct("shard", chunks))
    return spread
