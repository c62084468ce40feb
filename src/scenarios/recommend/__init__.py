"""`run recommend`: a graph-network recommender, trained and queried under BGV encryption."""

from scenarios.recommend.scenario import Recommend

__all__ = ["Recommend"]
