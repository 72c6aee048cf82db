"""Every texture, painted by code. Painters return float RGB in 0…1, top row first."""
