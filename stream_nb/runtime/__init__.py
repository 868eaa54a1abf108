"""Learners and scorers at work on a transport: the one loop, and what each role does in it."""
