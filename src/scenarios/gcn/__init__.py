"""The `gcn` scenario: private training of a graph convolutional network. See docs/gcn.md."""
