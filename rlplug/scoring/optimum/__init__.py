"""Where the optimum comes from: an offer, a search or the cache."""
