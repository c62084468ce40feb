"""The two secret engines, replicated and additive with a dealer, and the protocols under them."""
