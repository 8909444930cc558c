"""Read the history, and deliver it to watches."""
