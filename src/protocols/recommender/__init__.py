"""A session recommender, SR-GNN, that a server trains and runs on a shop's ciphertexts."""
