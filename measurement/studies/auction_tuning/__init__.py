"""Which weights on satisfaction give an ad auction the most revenue, above given floors."""
