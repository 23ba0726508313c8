"""A task in a network's terms, and the small parts that learners share."""
