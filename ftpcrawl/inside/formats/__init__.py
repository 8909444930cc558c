"""List and open the members of each format. Each reader is given a seekable file.

A reader yields every member or raises, so that a damaged archive never passes for a shorter one.
"""
