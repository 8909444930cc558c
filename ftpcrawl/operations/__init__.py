"""There is one function here for each thing that a user can do, whichever front asks for it."""
