"""The pages that visitors use."""
