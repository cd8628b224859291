"""Reading domains, decoding images, pairing batches and caching features."""
