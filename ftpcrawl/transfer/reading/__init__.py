"""The parts of `transfer.reader`, which hold for every source."""
