"""Files in, checked arrays out: finding, downloading, parsing and caching."""
