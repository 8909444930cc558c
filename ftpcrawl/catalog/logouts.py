"""The sessions that operators have ended, so that every website on this database refuses them."""

import time
from datetime import UTC, datetime

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.operators import Operators


def share_logouts(catalog: Catalog, operators: Operators) -> None:
    """Give the database and the home what each lacks. The home's serve while MongoDB is down."""
    logouts, now = catalog.database.logouts, time.time()
    own = {until for until in operators.ended_sessions() if until > now}
    shared = {each["_id"] for each in logouts.find({"_id": {"$gt": now}})}
    for until in shared - own:
        operators.end_session(until)
    for until in own - shared:
        expiry = {"$set": {"expires": datetime.fromtimestamp(until, UTC)}}
        logouts.update_one({"_id": until}, expiry, upsert=True)
