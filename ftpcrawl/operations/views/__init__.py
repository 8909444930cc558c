"""The catalogue as one kind of reader may see it. The website's pages read nothing else."""
