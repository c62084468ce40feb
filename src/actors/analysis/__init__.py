"""What a finished trace tells: its time on other networks, its critical path and its sources."""
