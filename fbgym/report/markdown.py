"""The documented address of `overall_head`, which lives with the leaderboards' pages."""

from fbgym.leaderboard.markdown import overall_head

__all__ = ["overall_head"]
