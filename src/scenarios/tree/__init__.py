"""The `tree` scenario: users' models and rows, evaluated privately. See docs/tree.md."""
