"""Transcripts that go to a repository, and live captions that an agent follows."""
