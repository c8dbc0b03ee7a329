"""Which of the heads that were followed is which person."""
