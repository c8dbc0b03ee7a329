"""The marks of a review: checking them, putting and lifting them, and listing them."""
