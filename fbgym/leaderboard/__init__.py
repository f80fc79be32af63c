"""Boards, submissions to them, and their verification."""
