"""Gene sets: reading them, matching them to the data, and scoring them."""
