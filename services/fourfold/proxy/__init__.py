"""The drop-in endpoint: it turns whole histories into turns, and sends their windows on to the provider."""
