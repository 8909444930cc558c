"""What looking inside adds to a crawl's tally."""

READ, LEFT = "looked_inside", "left_inside"  # files
RECEIVED = "received_inside"  # bytes
